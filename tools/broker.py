"""Kafka brokers for the demo, the tests and the benchmarks, with kcat as their client.

MockBroker is librdkafka's mock cluster. It runs in threads of this process, listens on
loopback, and keeps the newest 5 MB or 100,000 batches of each partition.
"""

import ctypes
import json
import os
import subprocess
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

# The host:port of a real cluster to use instead of the mock. It must ask for no password.
REAL_BROKERS = os.environ.get("STREAM_TEST_KAFKA")

# Kinds of request, and error codes, of the Kafka protocol
PRODUCE, FETCH, LIST_OFFSETS, METADATA = range(4)
NO_ERROR = 0
UNKNOWN_TOPIC = 3
MESSAGE_TOO_LARGE = 10
NOT_ENOUGH_REPLICAS = 19
TOPIC_AUTHORIZATION_FAILED = 29

PATIENCE_SECONDS = 60


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("librdkafka.so.1")


def _call(name: str, *arguments: object, returns: Any = ctypes.c_int) -> Any:
    function = _library()[f"rd_kafka_{name}"]
    function.restype = returns
    return function(*(item.encode() if isinstance(item, str) else item for item in arguments))


def _new(name: str, *arguments: object) -> ctypes.c_void_p:
    pointer = ctypes.c_void_p(_call(name, *arguments, returns=ctypes.c_void_p))
    if not pointer:
        raise RuntimeError(f"rd_kafka_{name} failed")
    return pointer


def _check(code: int) -> None:
    if code != NO_ERROR:
        raise RuntimeError(_call("err2str", code, returns=ctypes.c_char_p).decode())


@dataclass(frozen=True)
class Message:
    partition: int
    offset: int
    key: str | None
    value: str | None
    headers: dict[str, str]


class Broker:
    """A cluster that is running already. Topics that are made on it are left there."""

    def __init__(self, address: str, transactional_id: str | None = None) -> None:
        self.address = address
        self._error = ctypes.create_string_buffer(512), ctypes.c_size_t(512)
        settings = _new("conf_new")
        for name, text in {"log_level": "0", "bootstrap.servers": address}.items():
            _call("conf_set", settings, name, text, *self._error)
        if transactional_id:
            _call("conf_set", settings, "transactional.id", transactional_id, *self._error)
        self._client = _new("new", 0, settings, *self._error)
        if transactional_id:
            self._transact("init_transactions", PATIENCE_SECONDS * 1000)

    def _transact(self, name: str, *arguments: object) -> None:
        if error := _call(name, self._client, *arguments, returns=ctypes.c_void_p):
            _check(_call("error_code", ctypes.c_void_p(error)))

    @contextmanager
    def transaction(self, commits: bool) -> Iterator[None]:
        """Put what produce_at() sends in a transaction. The mock hides no aborted message."""
        self._transact("begin_transaction")
        yield
        self._transact(f"{'commit' if commits else 'abort'}_transaction", PATIENCE_SECONDS * 1000)

    def new_topic(self, partitions: int = 1) -> str:
        """Create a topic under a name of its own."""
        name = f"stream-{uuid.uuid4().hex[:12]}"
        self.create_topic(name, partitions)
        return name

    def create_topic(self, name: str, partitions: int = 1) -> None:
        self._administer("CreateTopics", "NewTopic", name, partitions, -1)

    def add_partitions(self, topic: str, total: int) -> None:
        """The mock cannot do this."""
        self._administer("CreatePartitions", "NewPartitions", topic, ctypes.c_size_t(total))

    def _administer(self, request: str, kind: str, *arguments: object) -> None:
        item = _new(f"{kind}_new", *arguments, *self._error)
        queue = _new("queue_new", self._client)
        _call(request, self._client, ctypes.byref(item), ctypes.c_size_t(1), None, queue)
        reply = _new("queue_poll", queue, PATIENCE_SECONDS * 1000)
        try:
            _check(_call("event_error", reply))
            results = _call(f"{request}_result_topics", reply, ctypes.byref(ctypes.c_size_t()),
                            returns=ctypes.POINTER(ctypes.c_void_p))
            _check(_call("topic_result_error", ctypes.c_void_p(results[0])))
        finally:
            _call("event_destroy", reply)
            _call("queue_destroy", queue)
            _call(f"{kind}_destroy", item)

    def kcat(self, *arguments: str, stdin: bytes = b"") -> bytes:
        # With -F, kcat ignores the user's own configuration file.
        return subprocess.run(["kcat", "-q", "-F", os.devnull, "-b", self.address, *arguments],
                              input=stdin, stdout=subprocess.PIPE, check=True,
                              timeout=PATIENCE_SECONDS).stdout

    def produce(self, topic: str, values: Iterable[object], *options: str,
                partition: int | None = None) -> None:
        """Send bytes and strings as they are, and anything else as JSON.

        The options are kcat's. With "-K", "|", a value "k|v" has the key k, and with "-Z" as
        well, "k|" is a tombstone. "-H", "name=value" adds a header to each message.
        """
        separator = "\x1e"
        texts = (item if isinstance(item, (bytes, str)) else json.dumps(item) for item in values)
        self.kcat("-P", "-t", topic, "-D", separator, "-X", "enable.idempotence=true", *options,
                  *([] if partition is None else ["-p", str(partition)]),
                  stdin=b"".join((text if isinstance(text, bytes) else text.encode())
                                 + separator.encode() for text in texts))

    def produce_at(self, topic: str, partition: int,
                   values: Iterable[tuple[float, object]]) -> None:
        """Send values as JSON, each with a timestamp in seconds. kcat cannot set one."""
        tag_topic, tag_partition, tag_value, tag_flags, tag_time, copy = 1, 3, 4, 7, 8, 2
        _call("brokers_add", self._client, self.address)
        for seconds, item in values:
            text = json.dumps(item).encode()
            _check(_call("producev", self._client, tag_topic, topic, tag_partition, partition,
                         tag_value, text, ctypes.c_size_t(len(text)), tag_flags, copy,
                         tag_time, ctypes.c_int64(round(seconds * 1000)), 0))
        _check(_call("flush", self._client, PATIENCE_SECONDS * 1000))

    def consume(self, topic: str) -> list[Message]:
        """All that the topic holds now, by partition and offset."""
        messages = []
        for line in self.kcat("-C", "-t", topic, "-e", "-J",
                              "-X", "fetch.wait.max.ms=10").splitlines():
            fields = json.loads(line)
            headers = fields.get("headers", [])
            messages.append(Message(fields["partition"], fields["offset"], fields["key"],
                                    fields["payload"], dict(zip(headers[::2], headers[1::2]))))
        return sorted(messages, key=lambda message: (message.partition, message.offset))

    def __enter__(self) -> "Broker":
        return self

    def __exit__(self, *exception: object) -> None:
        _call("destroy", self._client)


class MockBroker(Broker):
    """It creates a topic of four partitions for any name that a client asks about."""

    def __init__(self, brokers: int = 1) -> None:
        super().__init__("")
        self._brokers = range(1, brokers + 1)
        self._cluster = _new("mock_cluster_new", self._client, brokers)
        self.address = _call("mock_cluster_bootstraps", self._cluster,
                             returns=ctypes.c_char_p).decode()

    def create_topic(self, name: str, partitions: int = 1) -> None:
        _check(_call("mock_topic_create", self._cluster, name, partitions, 1))

    def stop(self) -> None:
        """Close every connection and refuse new ones. The messages and the ports are kept."""
        for broker in self._brokers:
            _check(_call("mock_broker_set_down", self._cluster, broker))

    def start(self) -> None:
        for broker in self._brokers:
            _check(_call("mock_broker_set_up", self._cluster, broker))

    def delay(self, milliseconds: int) -> None:
        """Hold each reply back, after the request has had its effect."""
        for broker in self._brokers:
            _check(_call("mock_broker_set_rtt", self._cluster, broker, milliseconds))

    def set_topic_error(self, topic: str, code: int) -> None:
        """Report this in the topic's metadata, until it is set to NO_ERROR."""
        _call("mock_topic_set_error", self._cluster, topic, code)

    def fail_requests(self, kind: int, *codes: int) -> None:
        """Answer the next requests of a kind with these errors, in place of any given before."""
        _call("mock_clear_request_errors", self._cluster, kind)
        _call("mock_push_request_errors_array", self._cluster, kind, ctypes.c_size_t(len(codes)),
              (ctypes.c_int * len(codes))(*codes))

    def __enter__(self) -> "MockBroker":
        return self

    def __exit__(self, *exception: object) -> None:
        # The mock's thread takes a second to notice that it is to end.
        threading.Thread(target=self._destroy).start()

    def _destroy(self) -> None:
        _call("mock_cluster_destroy", self._cluster)
        super().__exit__()


def any_broker() -> Broker:
    """The cluster that STREAM_TEST_KAFKA names, or else a mock."""
    return Broker(REAL_BROKERS) if REAL_BROKERS else MockBroker()
