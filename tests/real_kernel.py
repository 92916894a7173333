"""A real Jupyter kernel, for tests that press Stop or speak as a browser's widgets do."""

import os
from contextlib import contextmanager

from jupyter_client.manager import start_new_kernel

PATIENCE_SECONDS = 300


class Kernel:
    def __init__(self, manager, client):
        self.stop, self.client = manager.interrupt_kernel, client

    def start(self, code):
        return self.client.execute(code, stop_on_error=False)

    def finish(self, request):
        """What `request` printed, or its error as 'Kind: message'."""
        printed = ""
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE_SECONDS)
            content = message["content"]
            if message["parent_header"].get("msg_id") != request:
                continue
            if message["msg_type"] == "error":
                printed += f"{content['ename']}: {content['evalue']}"
            elif content.get("name") == "stdout":
                printed += content["text"]
            elif content.get("execution_state") == "idle":
                return printed.strip()

    def run(self, code):
        return self.finish(self.start(code))

    def update_widget(self, comm, state, buffer_paths=(), buffers=()):
        """Change a widget's state by the message that a browser sends."""
        data = {"method": "update", "state": state, "buffer_paths": list(buffer_paths)}
        session, channel = self.client.session, self.client.shell_channel
        message = session.send(
            channel.socket, "comm_msg", {"comm_id": comm, "data": data}, buffers=list(buffers)
        )
        return self.finish(message["header"]["msg_id"])


@contextmanager
def kernel(folder, **variables):
    manager, client = start_new_kernel(PATIENCE_SECONDS, cwd=folder, env=os.environ | variables)
    try:
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
