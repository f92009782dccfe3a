"""`doctor`."""

import typer

from sidecar.frontends.cli.shared import AsJson, Profile, say
from sidecar.frontends.display import count, to_json
from sidecar.system.home import Home


def doctor(profile: Profile = None, as_json: AsJson = False) -> None:
    """Check the whole path from dsh to the memories, and say how to mend what fails."""
    from dataclasses import asdict

    from sidecar.frontends.cli.checks import Examination

    findings = []
    for finding in Examination(Home.current()).findings(profile):
        findings.append(finding)
        if not as_json:
            where = f"({finding.profile}) " if finding.profile else ""
            say(f"{finding.status:<5}{finding.check:<12}{where}{finding.detail}")
            if finding.fix:
                say(f"{'':<17}fix: {finding.fix}")
    failures = sum(finding.status == "fail" for finding in findings)
    if as_json:
        print(to_json({"ok": not failures, "checks": [asdict(finding) for finding in findings]}, 2))
    else:
        say(f"\n{count(failures, 'check')} failed." if failures else "\nNo check failed.")
    raise typer.Exit(1 if failures else 0)
