"""Reads request bodies, within a size limit."""

import json
from typing import Any, NoReturn, TypeVar

import falcon
from pydantic import BaseModel, ValidationError

from drydock.objects.errors import BadRequestError

Model = TypeVar("Model", bound=BaseModel)
SENDS_FILES = "drydock.sends_files"
"""In a request's environment if the server sends a file with no thread waiting for the caller."""
_FAULTS_QUOTED = 5


def read_bytes(request: falcon.Request, limit: int) -> bytes:
    # Falcon takes a chunked body, which has no length, for an empty one.
    is_chunked = request.content_length is None and request.env.get("wsgi.input_terminated")
    too_large = falcon.HTTPContentTooLarge(description=f"The request body is over the limit of {limit} bytes")
    if (request.content_length or 0) > limit:
        raise too_large
    try:
        body: bytes = request.stream.read(limit + 1) if is_chunked else request.bounded_stream.read()
    except OSError as error:
        raise BadRequestError(f"The request body could not be read: {error}") from error
    if len(body) > limit:
        raise too_large
    if len(body) < (request.content_length or 0):
        raise BadRequestError("The request body is shorter than its Content-Length")
    return body


def read_object(
    request: falcon.Request, limit: int, if_empty: str = "The request body must not be empty"
) -> dict[str, Any]:
    body = read_bytes(request, limit)
    if not body.strip():
        raise BadRequestError(if_empty)
    try:
        value = json.loads(body, parse_constant=_refuse_constant)
        # A lone surrogate is valid in JSON and in nothing that the value goes on to.
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise BadRequestError(f"The request body is not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise BadRequestError("The request body must be a JSON object")
    return value


def read_model(request: falcon.Request, model: type[Model], limit: int) -> Model:
    return checked(model, read_object(request, limit))


def checked(model: type[Model], value: object, *place: str) -> Model:
    """`place` is where `value` stands in the body."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, (*place, *fault['loc'])))}: {fault['msg']}"
            for fault in error.errors()[:_FAULTS_QUOTED]
        )
        raise BadRequestError(f"Invalid request: {'; '.join(faults)}") from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")
