"""Crowds with no API. Whoever has the link may work, and any pay or credit is given elsewhere."""

import secrets
from collections.abc import Mapping
from urllib.parse import quote

from django.core import signing

from annotation.crowds.base import Arrival, Crowd, Exit, read_id
from annotation.models import Sitting
from hellaswag.errors import WorkbenchError
from hellaswag.text import tidy

ID_MARK = "{id}"  # in an address to return to
MAX_NAME = 60


class _Link(Crowd):
    """Options: `places`, and a code or an address each for `completion` and `screened_out`."""

    def vouches_for(self, arrival: Arrival) -> bool:
        return True

    def exit_for(self, sitting: Sitting) -> Exit:
        options = self.recruitment.options
        way = options.get("completion", "") if sitting.outcome in Sitting.EARNING else ""
        if sitting.outcome in (Sitting.Outcome.SCREENED_OUT, Sitting.Outcome.TURNED_AWAY):
            way = options.get("screened_out") or way
        if is_address(way):
            url = way.replace(ID_MARK, quote(sitting.annotator.worker, safe=""))
            return Exit(button="Go back", url=url)
        return Exit("Your completion code is:", code=way) if way else Exit()


def is_address(way: str) -> bool:
    return way.startswith(("https://", "http://"))


class ParticipantLink(_Link):
    """Another site sends each participant with their id in the option `parameter`."""

    def read_arrival(self, query: Mapping[str, str]) -> Arrival:
        return Arrival(read_id(query, self.recruitment.options["parameter"]))


class TeamLink(_Link):
    """A visitor gives a name, and gets an address of their own that nobody can guess."""

    @property
    def _signer(self) -> signing.Signer:
        return signing.Signer(salt=f"team link of project {self.recruitment.campaign.project_id}")

    def enrol(self, name: str) -> str:
        """The value of `person` in their address."""
        name = tidy(name)
        if not name or len(name) > MAX_NAME or not name.isprintable():
            raise WorkbenchError(f"Give a name of at most {MAX_NAME} characters.")
        return self._signer.sign_object(f"{name} ({secrets.token_hex(4)})")

    def read_arrival(self, query: Mapping[str, str]) -> Arrival | None:
        if not (person := query.get("person")):
            return None
        try:
            return Arrival(self._signer.unsign_object(person))
        except signing.BadSignature:
            raise WorkbenchError("This address is damaged. Open the invitation again.") from None
