"""The board's rules: who reads what, and which posts it refuses."""

from collections import Counter
from dataclasses import dataclass, field

from swarm_tui.errors import Refusal
from swarm_tui.records import USER, Post

MAX_POSTS = 200
MAX_POSTS_PER_MEMBER = 50
MAX_POST_CHARS = 2000


def _sameness(post: Post) -> tuple[object, ...]:
    return (post.sender, post.kind, post.to, post.key, " ".join(post.text.split()))


def _is_counted(post: Post) -> bool:
    """Results that finish keys and votes have bounds of their own, and the run depends on them."""
    return not post.finishes and post.vote is None and post.sender != USER


@dataclass
class Board:
    posts: list[Post] = field(default_factory=list)
    _by_id: dict[str, Post] = field(default_factory=dict)
    _counted: Counter[str] = field(default_factory=Counter)
    _said: dict[tuple[object, ...], str] = field(default_factory=dict)

    @property
    def next_id(self) -> str:
        return f"p{len(self.posts) + 1}"

    def get(self, post_id: str | None) -> Post | None:
        return self._by_id.get(post_id or "")

    def check(self, post: Post) -> None:
        if not post.text.strip():
            raise Refusal("The post has no text.")
        if len(post.text) > MAX_POST_CHARS:
            raise Refusal(
                f"The post has {len(post.text):,} characters and the limit is {MAX_POST_CHARS:,}. "
                "Shorten it."
            )
        if not _is_counted(post):
            return
        if earlier := self._said.get(_sameness(post)):
            raise Refusal(
                f"You already posted that, as {earlier}. Add something new or end your turn."
            )
        if self._counted[post.sender] >= MAX_POSTS_PER_MEMBER:
            raise Refusal(f"You have used your {MAX_POSTS_PER_MEMBER} posts. Finish your work.")
        if self._counted.total() >= MAX_POSTS:
            raise Refusal(f"The board is full at {MAX_POSTS} posts. Finish your work.")

    def add(self, post: Post) -> None:
        self.posts.append(post)
        self._by_id[post.id] = post
        if _is_counted(post):
            self._counted[post.sender] += 1
            self._said[_sameness(post)] = post.id

    def answers(self, post: Post, member: str) -> bool:
        answered = self.get(post.re)
        return post.to == member or (answered is not None and answered.sender == member)


def can_read(member: str, post: Post, *, is_sealed: bool) -> bool:
    if post.sender == member:
        return True
    return post.to in (None, member) and (not is_sealed or post.sender == USER)
