"""What to put before the model, by a deadline."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime

from sidecar.backends.protocol import BackendError, Question, Recalled
from sidecar.model.contract import Silence
from sidecar.model.errors import SidecarError
from sidecar.model.frame import framed
from sidecar.model.message import Message
from sidecar.model.record import instant
from sidecar.model.scope import Scope
from sidecar.model.text import CUT_MARK, cut, estimated_tokens, storable
from sidecar.model.turn import Prompt, RecallReport
from sidecar.redaction import PRIVATE, REDACTED, redact
from sidecar.service.caller import Caller
from sidecar.service.capture import off_loop
from sidecar.system.log import log

# A long prompt is mostly a paste; the question stands before or after it.
QUERY_CHARS = 4000
REPORTED_PROMPT_CHARS = 300
# So that the shim hears why, rather than nothing.
REPLY_SECONDS = 0.04
# Among the ids of what a session has: it was given the standing block. A compaction takes it away with the others.
STANDING = "<standing>"


class Injection(Message):
    """A failure is one of the notices, never an error."""

    text: str | None = None
    notices: list[str] = []


async def answer(caller: Caller, prompt: Prompt, seconds: float) -> Injection:
    began, settings, destination, given = time.monotonic(), caller.settings, caller.destination, caller.service.given
    if not settings.recall or not caller.service.workspaces.admits(settings, prompt.session):
        return Injection()
    scope = caller.scope()
    where = {"phase": "recall", "session": prompt.session.id, "turn": prompt.number}
    recalled, query, had = Recalled(), "", set[str]()
    failure: SidecarError | None = None
    try:
        async with asyncio.timeout(max(seconds - REPLY_SECONDS, seconds / 2)):
            query = await query_of(caller, prompt.text)
            if not caller.by_project:
                await destination.learn_capabilities()
                scope = caller.scope()
            if not await caller.barrier(scope, seconds / 2):
                log.warning("read before write", **where)
            had = given.carried(prompt.context)
            mid_session = prompt.number > 1 if prompt.number else bool(prompt.context)
            recalled = await look_up(caller, scope, query, had, mid_session=mid_session)
    except TimeoutError:
        failure = BackendError("the backend did not answer within recallTimeoutMs; run `dsh-memory doctor`")
    except SidecarError as error:
        failure = error
    destination.note("recall", failure)
    text = injection(caller, recalled)
    report = RecallReport(
        at=instant(time.time()),
        session=prompt.session.id,
        turn=prompt.number,
        workspace=scope.workspace,
        ms=round((time.monotonic() - began) * 1000, 1),
        chars=len(text or ""),
        memories=list(recalled.memories),
        error=str(failure) if failure else None,
        silence=recalled.silence,
        tokens=estimated_tokens(text or ""),
        prompt=cut(query, REPORTED_PROMPT_CHARS) or None,
        text=text,
    )
    if failure:
        log.warning("recall failed", error=failure, **where, ms=report.ms, chars=report.chars)
    else:
        log.info("recalled", **where, ms=report.ms, chars=report.chars)
    given.record(destination.key, report, prompt.recall_id, [*recalled.ids, *[STANDING] * bool(recalled.standing)])
    # With nothing to give there is no message of ours to carry the mark, so the session's last one does.
    if prompt.context and query and not failure and not recalled.standing and STANDING not in had:
        given.carry({prompt.context[-1]: [STANDING]})
    notices = [f"a turn went on without memory: {failure}"] if failure else destination.notices()
    return Injection(text=text, notices=notices)


async def preview(caller: Caller, scope: Scope, text: str) -> tuple[str | None, Silence | None]:
    """Exactly what a new session would be given for this prompt, and why that has no thread."""
    if caller.is_excluded:
        return None, None
    recalled = await look_up(replace(caller, inside=None), scope, await query_of(caller, text), ())
    return injection(caller, recalled), recalled.silence


async def query_of(caller: Caller, said: str) -> str:
    gate = caller.service.removed.gate(caller.inside)
    return await off_loop(lambda: gate.clean(said, QUERY_CHARS).replace(CUT_MARK, "\n"), len(said))


async def look_up(
    caller: Caller, scope: Scope, text: str, had: Collection[str], *, mid_session: bool = False
) -> Recalled:
    if not text.replace(PRIVATE, "").replace(REDACTED, "").strip():
        return Recalled()
    return await caller.destination.backend.recall(
        Question(
            scope,
            caller.session,
            text,
            caller.settings,
            {*had} - {STANDING},
            caller.zone,
            STANDING not in had,
            mid_session,
        )
    )


def injection(caller: Caller, recalled: Recalled) -> str | None:
    """Redacted again, since a store that others wrote may hold credentials."""
    if not (recalled.text + recalled.standing).strip():
        return None
    return framed(
        redact(storable(recalled.text)),
        caller.settings.recall_max_chars,
        f"{datetime.now(UTC).astimezone(caller.zone):%Y-%m-%d}",
        redact(storable(recalled.standing)),
    )
