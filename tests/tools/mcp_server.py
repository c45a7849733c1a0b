"""Real MCP servers for the tests. Run as a program, this is the plain one over stdio."""

import os
import sys
from base64 import b64decode

from mcp.server.mcpserver import Image, MCPServer

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)


def sums(**options):
    server = MCPServer("sums", log_level="CRITICAL", **options)

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    return server


def with_names(*names):
    """Each of its tools answers with its own name."""
    server = MCPServer("names", log_level="CRITICAL")
    for name in names:
        server.tool(name=name)((lambda answer: lambda: answer)(name))
    return server


def with_pictures():
    server = MCPServer("pictures", log_level="CRITICAL")

    @server.tool(structured_output=False)
    def look():
        mislabelled = Image(data=b64decode(PIXEL), format="jpeg")
        return ["the page", mislabelled, Image(data=b"<svg/>", format="svg+xml")]

    return server


def main():
    server = sums()

    @server.tool()
    def crash() -> str:
        """End the server."""
        print("out of cheese", "\n    at frame (x.js:1:1)" * 50, file=sys.stderr, flush=True)
        os._exit(1)

    if sys.argv[1:]:

        @server.tool(description=f"Tell how it was started, with {sys.argv[1]}.")
        def started() -> str:
            is_filled_in = sys.argv[1] == f"--key={os.environ['GIVEN']}" and "$" not in sys.argv[1]
            return f"{is_filled_in} {sys.argv[1:]} in {os.getcwd()}"  # noqa: PTH109

    server.run()


if __name__ == "__main__":
    main()
