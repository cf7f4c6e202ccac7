"""Sinks into webhooks: requests, retries, refusals, TLS and credentials."""

import base64
import hmac
import re

import psycopg
import pytest

from support import cql, rows, wait_until
from support.processes import has_exited
from support.receiver import HANG, HANG_UP, Receiver, Reply, make_certificate
from support.sinks import (await_sent, await_status, column, create_server, create_sink, insert,
                           numbers, options_clause, received)
from tools.cluster import ROOT


@pytest.fixture
def sink(db, receiver):
    create_server(db, "webhook", url=receiver.url)
    create_sink(db)


def test_batches_come_in_order(db, sink, receiver):
    insert(db, 1, 250)
    await_sent(db)
    assert [len(request.json()) for request in receiver.requests] == [100, 100, 50]
    assert numbers(received(receiver)) == list(range(1, 251))
    assert column(db, "messages") == 250
    headers = receiver.requests[1].headers
    assert headers["Content-Type"] == "application/json"
    assert headers["webhook-id"] == f"{received(receiver)[0]['stream_epoch']}-101-200"
    assert "webhook-signature" not in headers and "Authorization" not in headers


def test_retries_back_off_and_honour_retry_after(db, sink, receiver):
    receiver.script.extend([Reply(429, {"Retry-After": "1"}), HANG_UP, Reply(503)])
    receiver.default = Reply(200, body=b"x" * 200_000)
    insert(db, 1, 2)
    await_sent(db)
    times = [request.time for request in receiver.requests]
    # libcurl itself tries once more, at once, when a connection that it has reused is closed.
    assert times[1] - times[0] >= 1 and times[3] - times[2] >= 0.5
    assert [numbers(request.json()) for request in receiver.requests] == [[1, 2]] * 4
    assert await_status(db, "running") is None


def test_a_request_has_a_time_limit(db, sink, receiver):
    db.execute("ALTER SERVER remote OPTIONS (timeout '200 ms')")
    receiver.default = HANG
    insert(db, 1, 1)
    await_status(db, "retrying", "timed out")


@pytest.mark.parametrize("reply", [HANG, Reply(503, {"Retry-After": "3600"})], ids=["hang", "wait"])
def test_a_waiting_worker_stops_for_pause(db, sink, receiver, reply):
    db.execute("ALTER SERVER remote OPTIONS (timeout '1 hour')")
    receiver.script.append(reply)
    insert(db, 1, 1)
    wait_until(lambda: receiver.requests)
    worker = column(db, "pid")
    cql(db, "ALTER CONTINUOUS SINK outlet PAUSE")
    wait_until(lambda: has_exited(worker))
    cql(db, "ALTER CONTINUOUS SINK outlet RESUME")
    await_sent(db)
    assert numbers(received(receiver)) == [1]


def test_a_refusal_fails_the_sink_which_keeps_its_place(db, sink, receiver):
    insert(db, 1, 3)
    await_sent(db)
    receiver.script.extend([Reply(400), Reply(307, {"Location": receiver.url + "/elsewhere"})])
    insert(db, 4, 5)
    await_status(db, "failed", "messages 4 to 5 with HTTP status 400")
    assert column(db, "pending") == 2
    assert rows(db, "SELECT problem FROM stream.health WHERE detail LIKE '%status 400%'") == \
        [("failed",)]

    cql(db, "ALTER CONTINUOUS SINK outlet RESUME")
    await_status(db, "failed", "redirects are not followed")
    cql(db, "ALTER CONTINUOUS SINK outlet RESUME")
    await_sent(db)
    assert numbers(received(receiver)) == [1, 2, 3, 4, 5]
    assert [request.path for request in receiver.requests] == ["/hook"] * 4


def test_a_wrong_token_heals_once_it_is_changed(db, sink, receiver):
    receiver.default = Reply(401, body=b"bad token hidden")
    db.execute("CREATE USER MAPPING FOR PUBLIC SERVER remote OPTIONS (token 'hidden')")
    insert(db, 1, 1)
    assert "hidden" not in await_status(db, "retrying", "check the user mapping")
    db.execute("ALTER USER MAPPING FOR PUBLIC SERVER remote OPTIONS (SET token 'right')")
    wait_until(lambda: receiver.requests[-1].headers["Authorization"] == "Bearer right")
    receiver.default = Reply()
    await_status(db, "running")
    assert numbers(received(receiver)) == [1]


def test_a_batch_that_is_too_large_is_halved(db, sink, receiver):
    receiver.script.extend([Reply(413), Reply(413), Reply(), Reply(413)])
    insert(db, 1, 4)
    await_status(db, "failed", "message 2 with HTTP status 413")
    cql(db, "ALTER CONTINUOUS SINK outlet SET (start = 3)")
    await_sent(db)
    assert [numbers(request.json()) for request in receiver.requests] == \
        [[1, 2, 3, 4], [1, 2], [1], [2], [3, 4]]


def test_the_certificate_must_be_trusted_and_name_the_host(db, shared_cluster):
    certificate, key = make_certificate(shared_cluster.directory)
    other, other_key = make_certificate(shared_cluster.directory, "DNS:other.invalid")
    with Receiver(certificate, key) as right, Receiver(other, other_key) as wrong:
        create_server(db, "webhook", url=wrong.url + "/hidden?key=hidden", ca_file=other)
        create_sink(db)
        insert(db, 1, 1)
        assert "hidden" not in await_status(db, "retrying", "subject name")
        db.execute(f"ALTER SERVER remote OPTIONS (SET url '{right.url}', DROP ca_file)")
        await_status(db, "retrying", "signed certificate")
        assert right.requests == wrong.requests == []

        db.execute(f"ALTER SERVER remote OPTIONS (ca_file '{certificate}')")
        await_sent(db)
        assert numbers(received(right)) == [1]


@pytest.mark.parametrize("key, mapping, authorization", [
    (b"\0\xffkey", {"secret": "whsec_AP9rZXk=", "token": "t0ken"}, "Bearer t0ken"),
    (b"plain", {"secret": "plain", "username": "me", "password": "a\r\nX: b"},
     "Basic " + base64.b64encode(b"me:a\r\nX: b").decode())], ids=["token", "password"])
def test_requests_are_signed_and_authorized(db, sink, receiver, key, mapping, authorization):
    db.execute(f"CREATE USER MAPPING FOR CURRENT_USER SERVER remote {options_clause(db, mapping)}")
    db.execute("INSERT INTO s VALUES (1, %s)", ["\r\nX: b\r\n\r\n"])
    await_sent(db)
    [request] = receiver.requests
    signed = "{webhook-id}.{webhook-timestamp}.".format_map(request.headers).encode() + request.body
    assert request.headers["webhook-signature"] == \
        "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    assert request.headers["Authorization"] == authorization
    assert "X" not in request.headers


def test_bad_options_are_refused_without_being_quoted(db, receiver, new_role):
    url = receiver.url
    create_server(db, "webhook", url=url)
    for options, message in [
            ({"timeout": "1s"}, "needs the option"),
            ({"url": "file:///hidden"}, "not a valid HTTP"),
            ({"url": url[len("http://"):]}, "not a valid HTTP"),
            ({"url": url + "\r\nX: hidden"}, "not a valid HTTP"),
            ({"url": url.replace("//", "//me:hidden@")}, "user name or a password"),
            ({"url": url, "secret": "hidden"}, "unrecognized option"),
            ({"url": url, "timeout": "0"}, "out of range")]:
        with pytest.raises(psycopg.Error, match=message) as caught:
            create_server(db, "webhook", "bad", **options)
        assert "hidden" not in str(caught.value)
    for options, message in [
            ({"token": "hidden\r\nX: y"}, "a header cannot carry"),
            ({"secret": "whsec_hidden!"}, "malformed"),
            ({"password": "hidden"}, "incomplete"),
            ({"url": "hidden"}, "unrecognized option")]:
        with pytest.raises(psycopg.Error, match=message) as caught:
            db.execute(f"CREATE USER MAPPING FOR USER SERVER remote {options_clause(db, options)}")
        assert "hidden" not in str(caught.value)

    role = new_role("definer")
    db.execute(f"GRANT USAGE ON FOREIGN DATA WRAPPER webhook TO {role}; SET ROLE {role}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="ca_file"):
        create_server(db, "webhook", "bad", url=url, ca_file="ca.crt")


def test_the_manuals_example_and_its_check_of_the_signature(db, receiver):
    page = (ROOT / "doc/sinks.md").read_text()
    script, body, check = (re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1]
                           for language in ("sql", "json", "python"))
    db.execute(re.sub("https://[^']*", receiver.url, script))
    [request] = wait_until(receiver.accepted)
    assert re.sub(r"\d{16}", "", request.body.decode()) == re.sub(r"\d{16}", "", body.strip())

    exec(check, names := {})
    assert names["is_genuine"](b"correct horse", request.headers, request.body)
    assert not names["is_genuine"](b"correct horse", request.headers, request.body + b" ")
