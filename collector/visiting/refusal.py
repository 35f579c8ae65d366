"""A request that the study's rules do not allow."""

from http import HTTPStatus


class Refusal(Exception):
    """`code` is for the recorder to act on, and the message for whoever reads the reply."""

    def __init__(self, status: HTTPStatus, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def conflict(what: str) -> Refusal:
    return Refusal(HTTPStatus.CONFLICT, "conflict", f"{what} Send the take again under a new id.")
