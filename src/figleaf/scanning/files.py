"""Judges files in groups, and then the files inside them."""

import hashlib
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import filterfalse
from typing import BinaryIO, cast

from figleaf.media.containers.holder import Holder
from figleaf.media.containers.members import ExpansionBudget, Member, Members, Role
from figleaf.media.containers.registry import Container, container_in
from figleaf.media.contents import Contents, Progress
from figleaf.media.declared_sizes import DeclaredSize, declared_sizes
from figleaf.media.embedded import is_font_member
from figleaf.media.errors import NotMedia, Unreadable, describe
from figleaf.media.image.repeats import Likeness, likeness
from figleaf.media.limits import MAX_FRAME_PIXELS
from figleaf.media.picture import Picture
from figleaf.media.reader import file_type_of, significant_suffix
from figleaf.passwords import Password
from figleaf.results import Provenance, Result
from figleaf.scanning.hooks import Finding, Query, ScanHooks
from figleaf.scanning.item import Item, digest, iso_time, times_of
from figleaf.scanning.rollup import Rollup
from figleaf.scanning.sharing import Sharing
from figleaf.scanning.unpacking import Unpacking

JudgeFile = Callable[[Callable[[], Contents], Progress, int], Result]
"""Takes what opens the file, a callback and a number of threads."""

_QUICK_BYTES = 1 << 18  # judging such a member twice costs less than waiting for another worker
_SHARED_ROLES = (Role.FILE, Role.DOCUMENT_PART, Role.EMBEDDED)
_COUNTED_UNLISTED = (Role.DOCUMENT_PART, Role.RENDERED_PAGE)
_LAYERS = (Role.LAYER, Role.REPEAT)
_LEVELS_OF_LAYERS = 2  # past the limit of depth, for a preview and its own thumbnail
_LEAST_SIDE, _MOST_SPECK_BYTES = 16, 4096  # a smaller picture in fewer bytes shows nothing


class FileScan:
    def __init__(
        self,
        judge: JudgeFile,
        provenance: Provenance,
        depth: int | None,
        passwords: Sequence[Password],
        hooks: ScanHooks,
        threads: int,
    ) -> None:
        """With no `depth`, it does not even look for members."""
        self._judge, self._provenance, self._most_depth = judge, provenance, depth
        self._passwords, self._hooks, self._threads = passwords, hooks, threads
        self._sharing = Sharing(hooks)

    def scan(self, items: list[Item]) -> Iterator[Finding]:
        """A container's result comes after those of its members."""
        for origin, item in enumerate(items):
            item.origin = origin
        return self._scan_group(items, Rollup())

    def first_member_of(self, item: Item) -> str | None:
        """Its name, or why there may be one. Plain fonts do not count. Closes the item."""
        with closing(item):
            if (container := item.find_container(self._passwords)) is None:
                return None
            item.budget = ExpansionBudget(container.holder.size, self._hooks.progress)
            members = filterfalse(is_font_member, self._members(container, item.budget, 0))
            unpacking = Unpacking(item, members, self._hooks)
            while group := unpacking.next_group():
                for finding in self._scan_group(group, Rollup()):
                    return (finding.result.path or "").removeprefix(f"{item.path}!/")
            return unpacking.gap and f"data that cannot be read ({unpacking.gap[1]})"

    def _scan_group(self, items: list[Item], rollup: Rollup) -> Iterator[Finding]:
        try:
            known = self._prepare(items)
            # On disk, no file waits for a container. Members spend their budget in their order.
            ordered = sorted(items, key=lambda it: not (it.depth or it.has_own_content))
            own = [item for item in ordered if item.has_own_content]
            with closing(self._verdicts(own, known)) as verdicts:
                for item in ordered:
                    verdict = next(verdicts) if item.has_own_content else None
                    # Only the verdict on a file without members is shared.
                    if verdict is not None and (item.container is None or item.content in known):
                        yield from self._finish(item, verdict, rollup)
                    else:
                        yield from self._open(item, verdict, rollup)
        finally:
            for item in items:
                item.close()

    def _finish(self, item: Item, verdict: Result, rollup: Rollup) -> Iterator[Finding]:
        result = item.result(verdict)
        item.close()
        if is_listed := item.is_worth_listing(result, rollup.is_own_flagged):
            content = None if result.status == "error" else item.content
            yield Finding(item.origin, result, item.depth > 0, content, item.beside)
        if is_listed or (item.member.role in _COUNTED_UNLISTED and result.flagged is False):
            rollup.add(result, is_counted=is_listed)

    def _prepare(self, items: list[Item]) -> dict[bytes | int, Result]:
        """Gives the verdicts that need not be reached again."""
        asked = [(item, query) for item in items if (query := self._inspect(item))]
        answers = self._hooks.recall([query for _, query in asked]) if asked else []
        known: dict[bytes | int, Result] = {}
        for (item, _), (listing, verdict) in zip(asked, answers, strict=True):
            item.listing = listing
            if listing.ignored_by:
                item.refuse(NotMedia(f"its hash is in {listing.ignored_by}", "ignored by hash"))
            elif verdict is not None and item.content is not None:
                known[item.content] = verdict
        return known

    def _inspect(self, item: Item) -> Query | None:
        if item.file is None:
            return None
        try:
            if self._most_depth is not None:
                item.container = item.find_container(self._passwords)
            if not self._hooks.wants_digests:
                return None
            size, digests = digest(item.file, self._progress(item))
        except Exception as error:  # whatever one file provokes, it costs only that file
            item.refuse(Unreadable(f"cannot be read: {describe(error)}", "other"))
            return None
        item.facts = {"size": size, "modified": iso_time(item.member.modified), **digests._asdict()}
        item.facts |= times_of(item.on_disk) if item.on_disk else {}
        if item.has_own_content and item.member.role in _SHARED_ROLES:
            suffix = significant_suffix(item.head(), item.suffix)
            item.content = bytes.fromhex(digests.sha256) + suffix.encode()
            if starts := item.member.page_starts:  # the same words may fall on other pages
                item.content += hashlib.sha256(repr(starts).encode()).digest()
        return Query(digests, item.content, not item.depth or size > _QUICK_BYTES)

    def _verdicts(
        self, items: list[Item], known: dict[bytes | int, Result]
    ) -> Generator[Result, None, None]:
        keys = [item.content or id(item) for item in items]
        firsts: dict[bytes | int, Item] = {}
        for key, item in zip(keys, items, strict=True):
            if key not in known:
                firsts.setdefault(key, item)
        new = list(firsts.values())
        # Files on disk are shared among workers; members have only this worker's threads.
        is_shared = len(new) > 1 and new[0].depth > 0 and not self._hooks.wants_one_at_a_time
        with ThreadPoolExecutor(self._threads) as pool:
            fresh = (pool.map if is_shared and self._threads > 1 else map)(self._verdict, new)
            for key, item in zip(keys, items, strict=True):
                if (verdict := known.get(key)) is None:
                    verdict = next(fresh) if firsts[key] is item else self._verdict(item)
                yield verdict
                if item.content is not None:  # by now it is None if the file changed meanwhile
                    known[key] = verdict

    def _verdict(self, item: Item) -> Result:
        if item.depth and (reason := self._hooks.enter(item.path, is_container=False)):
            item.refuse(Unreadable(reason, "other"))
        if isinstance(content := item.member.content, NotMedia | Unreadable):
            return self._unjudged(content)
        progress = self._progress(item)
        return self._judge(partial(item.contents, progress), progress, self._threads)

    def _unjudged(self, fault: NotMedia | Unreadable) -> Result:
        if isinstance(fault, Unreadable):
            return Result.failed(str(fault), self._provenance, kind=fault.kind)
        return Result.failed(
            str(fault), self._provenance, status="skipped", file_type=fault.file_type
        )

    def _progress(self, item: Item) -> Progress:
        return item.budget.report if item.budget else self._hooks.progress

    def _open(self, item: Item, own: Result | None, outer: Rollup) -> Iterator[Finding]:
        """`own` is the verdict on what it holds besides its members."""
        container = cast(Container, item.container)
        holder, rollup, count = container.holder, Rollup(own), 0
        least = float(own is not None and own.score is not None)  # progress never goes back
        item.budget = item.budget or ExpansionBudget(
            holder.size, lambda share: self._hooks.progress(max(least, share))
        )
        is_video = own is not None and own.kind == "video" and own.score is not None
        members = self._members(container, item.budget, item.depth, is_video)
        unpacking = Unpacking(item, members, self._hooks)
        while group := unpacking.next_group():
            for finding in self._scan_members(group, rollup):
                count += 1
                if self._most_depth:  # which otherwise gives one result a file, layers included
                    yield finding
        item.member.mail = holder.mail or item.member.mail
        if own is not None and not count and not unpacking.gap:
            yield from self._finish(item, own, outer)
            return
        fields = rollup.fields(unpacking.gap) | {"members": count if self._most_depth else None}
        item.content = None
        if own is None:
            own = Result.failed(None, self._provenance, status="skipped")
            # What its members' results account for is not counted again.
            is_unexamined = unpacking.gap or (not count and fields["score"] is None)
            names = filter(None, (unpacking.file_type, container.formats[0].file_type))
            item.facts["file_type"] = " ".join(names) if is_unexamined else None
        elif own.score is None:
            item.facts["file_type"] = own.file_type or file_type_of(holder.head, holder.suffix)
        yield from self._finish(item, own.model_copy(update=fields), outer)

    def _scan_members(self, items: list[Item], rollup: Rollup) -> Iterator[Finding]:
        kept, taken = self._sharing.offer(items)
        try:
            yield from self._scan_group(kept, rollup)
            for item, findings in self._sharing.outcomes(taken):
                if findings is None:
                    yield from self._scan_group([item], rollup)
                else:
                    rollup.add(findings[-1].result)
                    yield from findings
        finally:
            for item in taken:
                item.close()

    def _members(
        self, container: Container, budget: ExpansionBudget, depth: int, is_video: bool = False
    ) -> Members:
        """Without the pictures that show nothing, or only repeat their holder's own."""
        levels_left, main = (self._most_depth or 0) - depth, container.holder.picture
        too_deep = (
            Unreadable(f"nested deeper than the limit of {self._most_depth} levels", "other")
            if self._most_depth
            else NotMedia("it holds other files, which a depth of 0 leaves unopened")
        )
        if levels_left <= 0 and not container.has_own_content:
            raise too_deep
        for member in container.members(budget):
            sizes, file = _pay_for_pictures(member, budget), member.content
            if sizes and member.role is Role.EMBEDDED and not isinstance(file, Exception):
                alike = Likeness.OTHER
                if _is_speck(member, sizes):
                    alike = Likeness.SAME
                elif main and not _is_vast(sizes[0], main):
                    alike = likeness(main, file)
                if alike is Likeness.SAME and not _holds_more(Holder(file, member.name), budget):
                    file.close()
                    continue
                if alike is not Likeness.OTHER:
                    member.role = Role.REPEAT
                elif is_video and member.name.startswith("base64-"):  # so it is in the metadata
                    member.role = Role.LAYER
            if levels_left + (_LEVELS_OF_LAYERS if member.role in _LAYERS else 0) <= 0:
                raise too_deep
            yield member


def _pay_for_pictures(member: Member, budget: ExpansionBudget) -> list[DeclaredSize]:
    """Or refuses the member. It is done as members are read, so that threads play no part."""
    if isinstance(file := member.content, Exception) or member.role is Role.RENDERED_PAGE:
        return []
    try:
        budget.spend_decoding(sizes := declared_sizes(file, member.name))
    except Unreadable as refusal:
        file.close()
        member.content = refusal
    return sizes


def _holds_more(holder: Holder, budget: ExpansionBudget) -> bool:
    try:
        container = container_in(holder)
        first = next(container.members(budget), None) if container else None
    except Exception:  # opening it will say what is wrong
        return True
    if first and not isinstance(first.content, Exception):
        first.content.close()
    return first is not None


def _is_vast(size: DeclaredSize, main: Picture) -> bool:
    """Then it is no preview, and a comparison would decode it twice."""
    return size.width * size.height > max(main.width * main.height, MAX_FRAME_PIXELS)


def _is_speck(member: Member, sizes: list[DeclaredSize]) -> bool:
    """Such as a spacer or a tracking pixel."""
    return (
        not member.damage
        and all(max(it.width, it.height) < _LEAST_SIDE for it in sizes)
        and cast(BinaryIO, member.content).seek(0, os.SEEK_END) <= _MOST_SPECK_BYTES
    )
