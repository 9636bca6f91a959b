"""How to start each real agent against a model on loopback, and how a model speaks to it.

`start` writes the agent's own settings, and returns its command and its variables. `call` is a
shell command as a tool call. `events` is the stream for one call, or for the end of the turn.
"""

import json
import re
from pathlib import Path

KEY = "made-up"
USAGE = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}


def write(path, content):
    path = Path(path).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


class Agent:
    def poll(self, result):
        """The call that waits for a command which the agent has handed back unfinished."""


class Claude(Agent):
    def start(self, modules, url, sandbox):
        settings = {"permissions": {"deny": ["Bash(make deploy)"]}}
        settings["sandbox"] = {"enabled": sandbox, "failIfUnavailable": True}
        write("~/.claude/settings.json", settings)
        program = f"{modules}/@anthropic-ai/claude-code-linux-x64/claude"
        return [program, "-p", "go", "--permission-mode", "default", "--allowedTools", "Bash"], {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def call(self, command, **more):
        return "Bash", {"command": command, **more}

    def events(self, uid, call):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        if call:
            block = {"type": "tool_use", "id": f"toolu_{uid}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        message = {"id": uid, "role": "assistant", "model": "mock", "content": [], "usage": USAGE}
        ending = {"stop_reason": "tool_use" if call else "end_turn"}
        return [
            {"type": "message_start", "message": {"type": "message", **message}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": USAGE},
            {"type": "message_stop"},
        ]


class Codex(Agent):
    def start(self, modules, url, sandbox):
        write(
            "~/.codex/rules/own.rules",
            'prefix_rule(pattern=["make", "deploy"], decision="forbidden")',
        )
        write(
            "~/.codex/config.toml",
            f"""model = "gpt-5.5"
            model_provider = "mock"
            check_for_update_on_startup = false
            analytics.enabled = false
            projects."{Path.cwd()}".trust_level = "trusted"
            [model_providers.mock]
            name = "mock"
            base_url = "{url}/v1"
            env_key = "MOCK_KEY"
            wire_api = "responses"
            """,
        )
        mode = "workspace-write" if sandbox else "danger-full-access"
        words = ["exec", "--dangerously-bypass-hook-trust", "-s", mode, "go"]
        return ["node", f"{modules}/@openai/codex/bin/codex.js", *words], {"MOCK_KEY": KEY}

    def call(self, command, **more):
        return "exec_command", {"cmd": command, **more}

    def poll(self, result):
        running = re.search(r"(?m)^Process running with session ID (\d+)", result)
        return running and ("write_stdin", {"session_id": int(running[1]), "yield_time_ms": 60_000})

    def events(self, uid, call):
        item = {"type": "message", "role": "assistant", "id": uid}
        item["content"] = [{"type": "output_text", "text": "Done."}]
        if call:
            item = {"type": "function_call", "call_id": uid, "name": call[0]}
            item["arguments"] = json.dumps(call[1])
        return [
            {"type": "response.created", "response": {"id": uid}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": uid, "usage": USAGE}},
        ]


class Gemini(Agent):
    def start(self, modules, url, sandbox):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        write("~/.gemini/settings.json", settings)
        # It reads only one such file, so an install that hid this one would lock the user out.
        write("~/.gemini/.env", f"GEMINI_API_KEY={KEY}\n")
        rule = 'toolName = "run_shell_command"\ncommandPrefix = "make deploy"\ndecision = "deny"'
        write("~/.gemini/policies/own.toml", f"[[rule]]\n{rule}\npriority = 500\n")
        return ["node", f"{modules}/.bin/gemini", "-m", "gemini-2.5-pro", "--yolo", "-p", "go"], {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def call(self, command, **more):
        return "run_shell_command", {"command": command, **more}

    def events(self, uid, call):
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP", "index": 0}]}]


class Opencode(Agent):
    def start(self, modules, url, sandbox):
        options = {"baseURL": f"{url}/v1", "apiKey": KEY}
        mock = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        settings = {"share": "disabled", "model": "mock/m", "provider": {"mock": mock}}
        settings["permission"] = {"bash": {"make deploy": "deny"}}
        write("~/.config/opencode/opencode.json", settings)
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        program = f"{modules}/opencode-linux-x64/bin/opencode"
        return [program, "run", "go"], {f"OPENCODE_DISABLE_{each}": "1" for each in off}

    def call(self, command, **more):
        return "bash", {"command": command, "description": "Run it", **more}

    def events(self, uid, call):
        delta = {"role": "assistant", "content": "Done."}
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            made = {"index": 0, "id": uid, "type": "function", "function": function}
            delta = {"role": "assistant", "tool_calls": [made]}
        ending = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
        return [
            {"id": uid, "choices": [{"index": 0, "delta": delta}]},
            {"id": uid, "choices": [ending], "usage": {"prompt_tokens": 1, "completion_tokens": 1}},
        ]


AGENTS = {"claude": Claude(), "codex": Codex(), "gemini": Gemini(), "opencode": Opencode()}
