# Example Prometheus rules for `pulse metrics`. See fleet.md.
groups:
  - name: pulse
    rules:
      - alert: PulseRunStalled
        expr: pulse_run_stalled == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.run }} in {{ $labels.project }} is suspected of a stall"
          next: "pulse why {{ $labels.run }}"

      - alert: PulseRunLost
        expr: pulse_run_state{state="lost"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.run }} in {{ $labels.project }} has lost its supervisor"
          next: "pulse reap {{ $labels.run }}"

      - alert: PulseStruckOut
        expr: pulse_struck_out > 0
        labels:
          severity: warning
        annotations:
          summary: "A command in {{ $labels.project }} has failed three times in the same way"
          next: pulse strikes

      - alert: PulseLastRunFailed
        expr: pulse_last_run_exit_code{name="nightly"} != 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.project }} ended with exit {{ $value }}"
          next: "pulse show {{ $labels.name }}"

      - alert: PulseQueueWaiting
        expr: pulse_queue_items > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "The queue of {{ $labels.project }} has waited on a person for half an hour"
          next: pulse queue

      # The next two say that the others may be silent for the wrong reason.
      - alert: PulseMetricsStale
        expr: time() - pulse_metrics_timestamp_seconds > 300
        labels:
          severity: warning
        annotations:
          summary: "The metrics of {{ $labels.project }} are over five minutes old"
          next: check the timer that runs `pulse metrics`

      - alert: PulseFilesUnreadable
        expr: pulse_unreadable_files > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "pulse cannot read some of its files in {{ $labels.project }}"
          next: pulse metrics
