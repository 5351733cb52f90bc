"""A request that cannot be served."""

from http import HTTPStatus


class RefusalError(Exception):
    def __init__(self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(message)
        self.status = status
