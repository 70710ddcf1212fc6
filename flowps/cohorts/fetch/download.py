"""Download source files into FLOWPS_DATA/downloads, keeping only those that are valid."""

import codecs
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from tqdm import tqdm
from urllib3 import Retry

from flowps._io.files import get_cohorts_directory, write_atomically
from flowps.cohorts.reader.files import open_binary
from flowps.errors import InputError

#: The connect and read timeout, in seconds.
TIMEOUT = 60.0
#: Retries after 0, 5 and 10 seconds. GEO also returns 403 and 404 transiently.
_RETRY = Retry(
    total=3,
    backoff_factor=2.5,
    status_forcelist={403, 404, 408, 429, 500, 502, 503, 504},
    retry_after_max=120,
    raise_on_status=False,
)
_PARSE_ERRORS = ValueError, LookupError, EOFError, OSError


class SourceFileError(InputError):
    """One source file is unavailable. The cohort's other files may still be valid."""


class _CorruptFileError(ValueError):
    """A file differs from the server's copy, so another download may succeed."""


def _apply_mirror(url: str) -> str:
    """Return `url`, or ``FLOWPS_MIRROR/<host>/<path>`` if that variable is set."""
    mirror = os.environ.get("FLOWPS_MIRROR")
    return f"{mirror.rstrip('/')}/{url.removeprefix('https://')}" if mirror else url


def _compute_digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def _validate_file(path: Path, expected_md5: str = "") -> None:
    """Raise `_CorruptFileError` if `path` is truncated, empty or HTML, or has another MD5."""
    try:
        with open_binary(path) as stream:
            prefix = stream.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
            while stream.read(2**20):  # decompressing to the end verifies the checksum
                pass
    except InputError as error:
        raise _CorruptFileError("the archive is truncated or corrupt") from error
    if not prefix:
        raise _CorruptFileError("the file is empty")
    if prefix.startswith(b"<"):  # no source format starts with a tag
        raise _CorruptFileError("expected data, got an HTML page (a bot check or an error page)")
    if expected_md5 and (md5 := _compute_digest(path, "md5")) != expected_md5:
        raise _CorruptFileError(f"expected MD5 {expected_md5}, got {md5}")


def _parse_file[T](path: Path, parse: Callable[[Path], T]) -> T:
    """Return ``parse(path)``, raising any parser's error as a `ValueError`."""
    try:
        return parse(path)
    except _PARSE_ERRORS as error:
        raise ValueError(str(error).replace(str(path), "the file").rstrip(".")) from error


def _save_response(response: requests.Response, path: Path) -> None:
    """Stream the body of `response` to `path`, with a progress bar."""
    length = response.headers.get("Content-Length", "")
    size = int(length) if length.isdecimal() else None
    with path.open("wb") as file, tqdm.wrapattr(file, "write", size, desc=path.name) as output:
        for chunk in response.iter_content(2**16):
            output.write(chunk)


def _download_file(url: str, path: Path, retry: Retry, expected_md5: str = "") -> None:
    """Download `url` to `path` and validate it.

    urllib3 retries connection errors and error statuses. A streamed body fails after urllib3 has
    returned the response, so this loop counts that failure against the same `retry` budget.
    """
    while True:
        with requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, HTTPAdapter(max_retries=retry))
            with session.get(_apply_mirror(url), stream=True, timeout=TIMEOUT) as response:
                response.raise_for_status()
                try:
                    _save_response(response, path)
                    return _validate_file(path, expected_md5)
                except requests.RequestException, _CorruptFileError:
                    if response.raw.retries.total == 0:
                        raise
        retry = response.raw.retries.increment()
        retry.sleep(response.raw)


class Downloader:
    """Loader of one cohort's source files.

    Parameters
    ----------
    unreachable_hosts : set of str
        Hosts with a connection failure, which are not retried. The set is shared between cohorts
        and updated in place.

    Attributes
    ----------
    sources : list of dict
        The name, URL and SHA-256 of each loaded file.
    """

    def __init__(self, unreachable_hosts: set[str]) -> None:
        self.sources: list[dict[str, str]] = []
        self._unreachable_hosts = unreachable_hosts
        self._new_paths: list[Path] = []

    def load_file[T](
        self,
        url: str,
        parse: Callable[[Path], T],
        filename: str = "",
        *,
        parse_search: Callable[[Path], tuple[str, str]] | None = None,
        hint: str = "Check the catalogue entry against the source",
        optional: bool = False,
    ) -> T:
        """Parse a source file, downloading it unless it is in FLOWPS_DATA/downloads.

        Parameters
        ----------
        url : str
            The URL of the file or, with `parse_search`, of a search for it.
        parse : callable
            Takes the file's path and returns its content.
        filename : str, optional
            The local name. The default is the last segment of `url`.
        parse_search : callable, optional
            Takes the path of the search result and returns the file's URL and MD5.
        hint : str
            The advice to give if the file does not exist or cannot be parsed.
        optional : bool
            Whether the source often lacks this file. If so, a 404 is not retried.

        Raises
        ------
        SourceFileError
            If the file cannot be downloaded or parsed.
        """
        path = get_cohorts_directory() / "downloads" / (filename or url.rpartition("/")[2])
        if path.exists():
            content = _load_existing_file(path, parse, hint)
        else:
            host, file_url, md5 = urlsplit(url).netloc, url, ""
            retry = self._get_retry_policy(host, optional)
            try:
                with write_atomically(path, private=False) as temporary_path:
                    if parse_search:
                        _download_file(url, temporary_path, retry)
                        file_url, md5 = _parse_file(temporary_path, parse_search)
                    _download_file(file_url, temporary_path, retry, md5)
                    content = _parse_file(temporary_path, parse)
            except (requests.RequestException, ValueError) as error:
                if isinstance(error, requests.ConnectionError):
                    self._unreachable_hosts.add(host)
                raise SourceFileError(_describe_failure(error, url, path, hint)) from error
            self._new_paths.append(path)
        digest = _compute_digest(path, "sha256")
        self.sources.append({"file": path.name, "url": url, "sha256": digest})
        return content

    def delete_new_files(self) -> None:
        """Delete the files that this instance downloaded."""
        for path in self._new_paths:
            path.unlink(missing_ok=True)

    def _get_retry_policy(self, host: str, optional: bool) -> Retry:
        if host in self._unreachable_hosts:
            return _RETRY.new(total=0)
        if optional:
            return _RETRY.new(status_forcelist=set(_RETRY.status_forcelist) - {404})
        return _RETRY


def _load_existing_file[T](path: Path, parse: Callable[[Path], T], hint: str) -> T:
    """Validate and parse a file from an earlier or manual download."""
    try:
        _validate_file(path)
        return _parse_file(path, parse)
    except ValueError as error:
        advice = "Delete" if isinstance(error, _CorruptFileError) else f"{hint}. Otherwise delete"
        raise SourceFileError(
            f"Cannot use {path}: {error}. {advice} the file, so that it is downloaded."
        ) from error


def _describe_failure(error: Exception, url: str, path: Path, hint: str) -> str:
    """Return the message for a failed download. Only a 404 means that the file does not exist."""
    if not isinstance(error, requests.RequestException | _CorruptFileError):
        return f"{path.name} from {url} has unexpected content: {error}. {hint}."
    is_missing = getattr(getattr(error, "response", None), "status_code", None) == 404
    advice = f"{hint}. Otherwise" if is_missing else "Try again later, or"
    return (
        f"Could not download {path.name}: {error}. {advice} download {url} in a browser and "
        f"save it as {path}"
    )
