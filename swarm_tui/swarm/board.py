"""The board's rules: who reads what, and which posts it refuses."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from swarm_tui.errors import Refusal
from swarm_tui.records import USER, Post

MAX_POSTS = 200
MAX_POSTS_PER_MEMBER = 50
MAX_POST_CHARS = 2000


def _sameness(post: Post) -> tuple[object, ...]:
    return (post.sender, post.kind, post.to, post.key, " ".join(post.text.split()))


def _is_counted(post: Post) -> bool:
    """Reports on keys and votes have bounds of their own, and the run depends on them."""
    return not (post.finishes or post.attempt) and post.vote is None and post.sender != USER


def is_talk(post: Post) -> bool:
    """Whether it is a word from a member that others may need before their next step."""
    return post.kind in ("tell", "ask") and post.sender != USER


@dataclass
class Board:
    posts: list[Post] = field(default_factory=list)
    talk: list[int] = field(default_factory=list)
    """Where the members' tells and asks are among the posts."""
    _positions: dict[str, int] = field(default_factory=dict)
    _reported: set[tuple[str, int]] = field(default_factory=set)
    _counted: Counter[str] = field(default_factory=Counter)
    _said: dict[tuple[object, ...], str] = field(default_factory=dict)

    @property
    def next_id(self) -> str:
        return f"p{len(self.posts) + 1}"

    def get(self, post_id: str | None) -> Post | None:
        position = self._positions.get(post_id or "")
        return None if position is None else self.posts[position]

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
        if self._is_first_report(post):
            return
        if self._counted[post.sender] >= MAX_POSTS_PER_MEMBER:
            raise Refusal(f"You have used your {MAX_POSTS_PER_MEMBER} posts. Finish your work.")
        if self._counted.total() >= MAX_POSTS:
            raise Refusal(f"The board is full at {MAX_POSTS} posts. Finish your work.")

    def add(self, post: Post) -> None:
        self._positions[post.id] = len(self.posts)
        if is_talk(post):
            self.talk.append(len(self.posts))
        self.posts.append(post)
        if not _is_counted(post):
            return
        self._said[_sameness(post)] = post.id
        if self._is_first_report(post):
            self._reported.add((post.sender, post.round))
        else:
            self._counted[post.sender] += 1

    def mark_finished(self, post_id: str, key: str) -> None:
        position = self._positions[post_id]
        self.posts[position] = replace(self.posts[position], finishes=(key,))

    def _is_first_report(self, post: Post) -> bool:
        """However full the board is, each member can say once a round what it came to."""
        return post.kind in ("result", "failed") and (post.sender, post.round) not in self._reported

    def answers(self, post: Post, member: str) -> bool:
        answered = self.get(post.re)
        return post.to == member or (answered is not None and answered.sender == member)


def can_read(member: str, post: Post, *, is_sealed: bool) -> bool:
    if post.sender == member:
        return True
    return post.to in (None, member) and (not is_sealed or post.sender == USER)
