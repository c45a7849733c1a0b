from tempfile import gettempdir

from hypothesis import given
from hypothesis import strategies as st

from swarm_tui.shelf import Shelf, ShelvedList

PLACES = st.integers(-8, 20)


@given(st.lists(st.tuples(st.sampled_from(range(7)), PLACES, PLACES), max_size=30))
def test_a_shelved_list_behaves_as_a_list(steps):
    shelf, plain, shelved = Shelf(gettempdir()), [], ShelvedList()
    for step, (act, one, other) in enumerate(steps):
        for items in (plain, shelved):
            items.extend([step, -step])
            if act == 0:
                items.insert(one, "new")
            elif act == 1:
                del items[one:other]
            elif act == 2:
                items[one % len(items)] = "changed"
            elif act == 3:
                items.append(items[-1 - one % len(items)])
        for _ in range(2 if act > 3 else 0):
            shelved.shelve(shelf, keep_last=one % 3, stays=lambda item: item == "new")
        assert shelved[one:other] == plain[one:other]
        assert (list(shelved), list(reversed(shelved))) == (plain, plain[::-1])
        assert len(shelved) == len(plain)


def test_what_is_in_use_stays_in_memory(tmp_path):
    shelf, items = Shelf(tmp_path), ShelvedList(range(10))
    assert items[6] == 6
    items.shelve(shelf)
    assert items.in_memory == 4
    items.shelve(shelf)
    assert (items.in_memory, list(tmp_path.iterdir())) == (0, [])


def test_nothing_is_lost_when_the_shelf_cannot_be_written(tmp_path):
    items = ShelvedList("abc")
    items.shelve(Shelf(tmp_path / "gone"))
    assert (items.in_memory, list(items)) == (3, ["a", "b", "c"])
