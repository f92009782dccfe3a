"""What real dsh versions emitted, folded."""

import json
from pathlib import Path

import pytest

from tests.support.events import records_of

TRACES = sorted(Path(__file__).with_name("traces").glob("*/*.jsonl"))


def folded(trace, include_subagents=False):
    lines = [json.loads(line) for line in trace.read_text("utf-8").splitlines()]
    records = []
    for header in (line["header"] for line in lines if line["hook"] == "session/created"):
        events = [x["event"] for x in lines if x["hook"] == "session/event" and x["session"] == header["id"]]
        if include_subagents or header.get("origin") != "subagent":
            records += records_of(events, **header)
    return [(record["kind"], record["user"], record["assistant"]) for record in records]


def delegation(tool, more=""):
    return "exchange", f'#tool {tool} {{"description":"count files","prompt":"Count the files."{more}}}', "All done."


TEA = ("exchange", "I like tea.", "Noted.")
EXPECTED = {
    "aborted": [],
    "aborted-mid-stream": [],
    "errored": [],
    "max-tokens": [],
    "plain": [TEA],
    "agents-md": [("exchange", "/demo I like tea.", "Noted.")],
    "resumed": [("exchange", "What do I like?", "Noted.")],
    "sdk-multi-turn": [TEA, ("exchange", "And scones.", "Noted.")],
    "steered": [("exchange", "#slow\n\nAlso use tabs.", "Noted.")],
    "tool-reasoning": [("exchange", '#tool glob {"pattern":"*.md"}', "All done.")],
    "subagent": [delegation("subagent")],
    "subagent-foreground": [delegation("subagent", ',"run_in_background":false')],
    "command-compaction-fork": [("exchange", "<long text omitted>", "Noted."), delegation("subagent_fork")],
}
# Only this version waits for a background subagent, and then answers in a turn that no human opened.
CONTINUED = {("0.2.1rc2", "subagent"), ("0.2.1rc2", "command-compaction-fork")}


@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: f"{trace.parent.name}/{trace.stem}")
def test_a_recording_folds_to_what_was_said(trace):
    continuation = [("continuation", "", "Noted.")] if (trace.parent.name, trace.stem) in CONTINUED else []
    assert folded(trace) == EXPECTED[trace.stem] + continuation


def test_a_subagents_own_session_is_kept_when_asked_for():
    [trace] = [trace for trace in TRACES if trace.match("0.2.1rc2/subagent.jsonl")]
    assert any(user.startswith("Count the files.") for _, user, _ in folded(trace, include_subagents=True))
