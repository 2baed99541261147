"""What every table must do."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from itertools import product

import pytest

from tests.backends.items import A, B, C, create, item, store
from wakeful.backends.rows import ITEM_BYTES, item_size
from wakeful.backends.table import Check, Delete, Entry, Expect, Item, Key, OverLimit, Put, Range
from wakeful.clock import stamp

MINUTE = timedelta(minutes=1)


@pytest.mark.parametrize("data", ["", "1.10", "é\0😀'\""])
def test_an_item_comes_back_as_it_was_put(table, clock, data):
    listings = {"owner": Key("o", "1"), "recent": Key("r", "2"), "status": Key("s", "3")}
    due_at = clock.now() + timedelta(milliseconds=7)
    full = item(Key("ü\0", "007"), data, due_at=due_at, expires_at=clock.now() + MINUTE, listings=listings)
    store(table, full)
    assert table.get(full.key) == full
    assert table.get(A) is None


@pytest.mark.parametrize("company", [0, 1], ids=["alone", "in a transaction"])
def test_each_write_obeys_each_condition(table, clock, company):
    cases = product([Put, Delete, Check], ["absent", "present", "expired"], [*Expect, "same", "other"])
    for number, case in enumerate(cases):
        kind, state, expect = case
        key = Key(str(number))
        old, new, other = Item(key, "old", "same"), item(key), item(Key(key.partition, "other"))
        if state != "absent":
            store(table, replace(old, expires_at=clock.now()) if state == "expired" else old)
        before = old if state == "present" else None
        wins = expect in (Expect.ANYTHING, "same" if before else Expect.ABSENT)

        assert table.commit([*create(other) * company, kind(new if kind is Put else key, expect)]) is wins, case
        assert table.get(key) == ({Put: new, Delete: None, Check: before}[kind] if wins else before), case
        assert table.get(other.key) == (other if wins and company else None), case
        table.commit([Delete(key, Expect.ANYTHING), Delete(other.key, Expect.ANYTHING)])


def test_an_empty_commit_succeeds(table):
    assert table.commit([])


def test_a_commit_that_is_made_again_loses(table):
    for writes in create(item(A)), create(item(B), item(C)):
        assert [table.commit(writes), table.commit(writes)] == [True, False]


def test_an_item_is_absent_from_the_second_of_its_expiry(table, clock):
    store(table, item(A, expires_at=clock.now() + timedelta(seconds=10.5)))
    clock.sleep(9.999)
    assert table.get(A)
    clock.sleep(0.001)
    assert (table.get(A), table.get_many([A]), table.query(Range("p"))) == (None, {}, [])


def test_get_many_takes_any_number_of_keys_with_repeats(table):
    first, last = item(Key("0")), item(Key("249"))
    store(table, first, last)
    assert table.get_many([first.key, *(Key(str(n)) for n in range(250))]) == {first.key: first, last.key: last}
    assert table.get_many([]) == {}


@pytest.mark.parametrize("descending", [False, True])
def test_queries_agree_with_a_sorted_list(table, descending):
    sorts = ["B", "b", "d", "é", "\uffff", "😀"]
    store(table, item(Key("q", "c")), *(item(Key("p", sort), listings={"owner": Key("o", sort)}) for sort in sorts))
    for case in product([None, "", "b", "é"], [None, "", "b", "\uffff"], [None, "A", "b", "c", "😀"]):
        low, high, after = case
        expected = [
            sort
            for sort in sorted(sorts, reverse=descending)
            if (low is None or low <= sort)
            and (high is None or sort <= high)
            and (after is None or (sort < after if descending else sort > after))
        ][:3]
        within = Range("p", low, high, descending, limit=3)
        items = table.query(within, after and Key("p", after))
        entries = table.query_index("owner", within._replace(partition="o"), after and Entry(after, Key("p", after)))
        assert [each.key.sort for each in items] == expected, case
        assert entries == [Entry(sort, Key("p", sort)) for sort in expected], case


def test_expired_items_do_not_shorten_a_page(table, clock):
    store(table, *(item(Key("p", str(n)), expires_at=clock.now() + MINUTE if n < 6 else None) for n in range(9)))
    clock.sleep(60)
    assert [each.key.sort for each in table.query(Range("p", limit=2))] == ["6", "7"]


def test_large_items_do_not_shorten_a_page(table):
    store(table, *(item(Key("p", str(n)), "x" * 390_000) for n in range(5)))
    assert len(table.query(Range("p", limit=4))) == 4


@pytest.mark.parametrize("descending", [False, True])
def test_paging_an_index_meets_each_of_many_equal_entries_once_while_they_are_deleted(table, descending):
    keys = [Key(f"p{n % 3}", str(n)) for n in (4, 0, 6, 2, 5, 1, 3)]
    store(table, *(item(key, listings={"status": Key("s", "same")}) for key in keys))
    seen = []
    while page := table.query_index("status", Range("s", descending=descending, limit=2), seen[-1] if seen else None):
        seen += page
        table.commit([Delete(page[-1].key, Expect.ANYTHING)])
    assert sorted(entry.key for entry in seen) == sorted(keys)


def test_indexes_follow_the_item(table, clock):
    due = store(table, item(A, due_at=clock.now(), listings={"owner": Key("o", "1")}))
    shard = Range(due.index_keys()["due"].partition, high=stamp(clock.now()))
    assert table.query_index("due", shard) == [Entry(stamp(clock.now()), A)]

    assert table.commit([Put(item(A, listings={"owner": Key("o", "2")}), due.version)])
    assert table.query_index("due", shard) == []
    assert table.query_index("owner", Range("o")) == [Entry("2", A)]


def test_a_counter_stops_at_its_limit(table, clock):
    until = clock.now() + MINUTE
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda _: table.count(A, 5, until), range(12))) == 5
    assert table.count(B, 1, until)
    assert not table.count(C, 0, until)
    assert table.get(A).expires_at == until


def test_one_of_many_threads_wins_a_key(table):
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda n: table.commit(create(item(Key(str(n))), item(A))), range(16))) == 1
    assert len(table.get_many([Key(str(n)) for n in range(16)])) == 1


BEYOND_LIMITS = {
    "item": lambda: create(item(B, "é" * (ITEM_BYTES // 2))),
    "partition": lambda: create(item(Key("é" * 1025))),
    "sort": lambda: [Delete(Key("p", "s" * 1025), Expect.ANYTHING)],
    "empty key": lambda: [Check(Key("p", ""), Expect.ABSENT)],
    "empty index key": lambda: create(item(B, listings={"owner": Key("", "s")})),
    "long index key": lambda: create(item(B, listings={"owner": Key("o", "s" * 1025)})),
    "surrogate": lambda: create(item(B, "\ud800")),
    "writes": lambda: create(*(item(Key(str(n))) for n in range(100))),
    "bytes": lambda: create(*(item(Key(str(n)), "x" * 400_000) for n in range(11))),
    "item twice": lambda: [Check(A, Expect.ABSENT)],
}


@pytest.mark.parametrize("limit", BEYOND_LIMITS)
def test_a_commit_beyond_a_limit_is_refused_whole(table, limit):
    with pytest.raises(OverLimit):
        table.commit([*create(item(A)), *BEYOND_LIMITS[limit]()])
    assert table.get(A) is None


def test_a_commit_at_the_limits_is_taken(table):
    longest = item(Key("p" * 2048, "s" * 1024))
    store(table, longest, *(item(Key(str(n))) for n in range(99)))
    assert table.get(longest.key) == longest


def test_an_items_size_counts_names_and_values_in_bytes(clock):
    full = Item(A, "é", "v", expires_at=clock.now(), listings={"owner": Key("o", "1")})
    assert item_size(full) == len("pkp" + "ska" + "data.." + "versionv" + "ttl......" + "ownerPko" + "ownerSk1")


@pytest.mark.parametrize("text", ["", "x" * 2049, "\ud800"], ids=["empty", "long", "surrogate"])
def test_a_key_that_no_item_could_have_finds_nothing(table, text):
    assert table.get(Key(text)) is None
    assert table.get_many([Key("p", text)]) == {}
    assert table.query(Range(text)) == table.query_index("owner", Range(text)) == []


def test_discard_takes_more_than_a_commit_and_what_is_not_there(table):
    keys = [Key("many", f"{number:03}") for number in range(102)]
    store(table, *map(item, [keys[0], *keys[-2:]]))
    table.discard([*keys[:-1], keys[0]])
    assert [each.key for each in table.query(Range("many"))] == keys[-1:]
