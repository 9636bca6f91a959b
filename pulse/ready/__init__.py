"""Probes and services: wait for evidence that something is ready, never for a fixed time."""
