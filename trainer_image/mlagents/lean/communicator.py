"""The gRPC server that a player calls. Messages stay bytes, and no thread is started.

grpc.server passes each call between three threads, which takes much of a worker's time with a small
network. So this polls grpcio's completion queue itself, as grpc.server does. That layer is not
public: the lock file pins its version.
"""

import time
from collections.abc import Callable
from typing import Any

from grpc._cython import cygrpc
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.exception import UnityTimeOutException

from trainer_image.common import wire
from trainer_image.mlagents.lean import encode
from trainer_image.mlagents.player import POLL_SECONDS, SERVER_OPTIONS

METHOD = b"/communicator_objects.UnityToExternalProto/Exchange"
# The tags of the queue's events. One that has read a message is tagged with its call.
CALLED, ANSWERED, SHUT_DOWN = "called", "answered", "shut down"


class Communicator:
    def __init__(self, timeout_seconds: float, port: int = 0) -> None:
        self._timeout_seconds = timeout_seconds
        self.handshake_done = False
        self._call: Any = None  # the one that waits for its answer
        self._queue = cygrpc.CompletionQueue()
        self._server = cygrpc.Server(SERVER_OPTIONS, False)
        self._server.register_completion_queue(self._queue)
        self.port = self._server.add_http2_port(f"127.0.0.1:{port}".encode())
        if not self.port:
            raise RuntimeError(f"Failed to bind to address 127.0.0.1:{port}")
        self._server.start()
        self._server.request_call(self._queue, self._queue, CALLED)

    def initialize(self, inputs: Any, require_player: Callable[[], None]) -> Any:
        greeting = UnityMessageProto.FromString(self._listen(require_player))
        self.handshake_done = True
        self.ask(encode.GO_ON + wire.nested(3, inputs.SerializeToString()), require_player)
        return greeting.unity_output

    def ask(self, order: bytes, require_player: Callable[[], None]) -> bytes:
        self._answer(order)
        return self._listen(require_player)

    def close(self) -> None:
        """Tells the player to quit, if it is waiting for an answer or calls in a moment."""
        if self._call or self._receive():
            self._answer(encode.QUIT)
        self._server.shutdown(self._queue, SHUT_DOWN)
        while (event := self._poll()) and event.tag != SHUT_DOWN:
            pass
        self._server.cancel_all_calls()

    def _answer(self, message: bytes) -> None:
        call, self._call = self._call, None
        operations = (
            cygrpc.SendInitialMetadataOperation(None, 0),
            cygrpc.SendMessageOperation(message, 0),
            cygrpc.SendStatusFromServerOperation(None, cygrpc.StatusCode.ok, b"", 0),
            cygrpc.ReceiveCloseOnServerOperation(0),
        )
        call.start_server_batch(operations, ANSWERED)

    def _listen(self, require_player: Callable[[], None]) -> bytes:
        # Counted in polls, not read from a clock: a laptop that slept has no hung player.
        for _ in range(round(self._timeout_seconds / POLL_SECONDS)):
            if (message := self._receive()) is not None:
                return message
            require_player()
        raise UnityTimeOutException

    def _receive(self) -> bytes | None:
        """None if nothing has happened for POLL_SECONDS."""
        while event := self._poll():
            if event.tag == CALLED:
                self._server.request_call(self._queue, self._queue, CALLED)
                if event.call_details.method == METHOD:
                    event.call.start_server_batch((cygrpc.ReceiveMessageOperation(0),), event.call)
                else:
                    event.call.cancel()
            # There is no message if the player died while it was sending.
            elif event.tag != ANSWERED and (message := event.batch_operations[0].message()):
                self._call = event.tag
                return bytes(message)
        return None

    def _poll(self) -> Any:
        event = self._queue.poll(time.time() + POLL_SECONDS)
        return None if event.completion_type == cygrpc.CompletionType.queue_timeout else event
