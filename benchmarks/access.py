"""The CPU time of authentication per request, and of a sign-in, with 1,000 accounts, tokens and sessions.

Usage: python -m benchmarks.access
"""

import asyncio
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx2
from fastapi import Request

from facestream.application.accounts import add_user
from facestream.application.passwords import hash_new_password
from facestream.application.sessions import open_session
from facestream.application.tokens import add_token
from facestream.gateway.app import create_app
from facestream.gateway.context import GatewayContext
from facestream.settings.models import Settings

ACCOUNT_COUNT = 1000
REQUEST_COUNT = 2000
SIGN_IN_COUNT = 15
PASSWORD = "tundra velvet oboe 47"


async def measure_cpu_time_ms(function, call_count):
    """Return the mean over `call_count` calls, after one call that warms the caches."""
    await function(-1)
    start_time = time.process_time()
    for index in range(call_count):
        await function(index)
    return (time.process_time() - start_time) / call_count * 1000


async def measure_requests(context, label, headers):
    raw_headers = [(name.encode(), value.encode()) for name, value in headers.items()]

    async def authenticate_request(_):
        context.authenticator.authenticate_request(
            Request({"type": "http", "scheme": "http", "headers": raw_headers})
        )

    transport = httpx2.ASGITransport(create_app(context))
    async with httpx2.AsyncClient(
        transport=transport, base_url="http://127.0.0.1", headers=headers
    ) as client:

        async def send_request(_):
            (await client.get("/api/health")).raise_for_status()

        durations_ms = [
            await measure_cpu_time_ms(function, REQUEST_COUNT)
            for function in (authenticate_request, send_request)
        ]
    print(
        f"{label}: {durations_ms[0]:.3f} ms of {durations_ms[1]:.3f} ms for GET /api/health with its client"
    )


async def measure_sign_ins(context):
    durations_ms = {"user": [], "unknown": []}
    for index in range(SIGN_IN_COUNT):
        for prefix, durations in durations_ms.items():
            name = f"{prefix} {index}"
            durations.append(
                await measure_cpu_time_ms(
                    lambda _, name=name: context.password_service.verify_password(name, "wrong", name), 1
                )
            )
    for prefix, durations in durations_ms.items():
        print(f"wrong password, {prefix} name: median {statistics.median(durations):.1f} ms")


async def run_benchmark(state_directory):
    with closing(GatewayContext(Settings(state=state_directory))) as context:
        password_hash = hash_new_password(PASSWORD, "")
        for index in range(ACCOUNT_COUNT):
            user = add_user(state_directory, f"user {index}", "viewer", password_hash)
            _, session_secret = open_session(state_directory, context.password_service.find_user(user.name))
            token = add_token(state_directory, f"token {index}", "viewer").secret
        await measure_requests(context, "token", {"authorization": f"Bearer {token}"})
        await measure_requests(context, "session", {"cookie": f"facestream-session={session_secret}"})
        await measure_sign_ins(context)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        asyncio.run(run_benchmark(Path(directory)))
