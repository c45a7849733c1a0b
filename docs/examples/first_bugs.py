"""A claim swarm with a stop rule of its own: look through the Python files until two bugs are found."""

import asyncio
from collections.abc import Sequence

from swarm_tui import Post, run_swarm


def two_bugs_found(posts: Sequence[Post]) -> bool:
    return sum(post.kind == "result" and post.text.startswith("BUG") for post in posts) >= 2


goal = "Check each file. Begin its result with BUG if you find one, and with OK if not."
result = asyncio.run(run_swarm(goal, claim="**/*.py", deal=True, until=two_bugs_found))
for post in result.posts:
    if post.text.startswith("BUG"):
        print(post.key, post.text)
print(f"{len(result.done)} files checked, {len(result.open)} left")
