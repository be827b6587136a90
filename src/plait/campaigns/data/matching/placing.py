"""Finding a new report's home: its client, its platform, and the ad account within those.

What the user says comes first, then what the file says, then its figures, then its names. Homes whose figures
turn out to be of one delivery are merged, so the outcome does not depend on the order of the imports.
"""

from collections.abc import Sequence
from dataclasses import replace

from plait.campaigns.data.matching import kinship, questions
from plait.campaigns.data.matching.comparing import Comparison, compare
from plait.campaigns.data.matching.settling import Settlement
from plait.campaigns.data.matching.state import ImportState
from plait.campaigns.data.model import Account, ImportOptions
from plait.campaigns.data.querying.parts import Home, Part

UNKNOWN = "table"
_AD_SERVER = "cm360"
_RECENT = 12
_TELLING_NAMES = 3


def place(part: Part, options: ImportOptions, state: ImportState, *, may_ask: bool = True) -> None:
    """Set the home of `part` and add it to `state`, or raise a question. Without `may_ask`, the later import wins."""
    part.home = _stated_home(part, options, state)
    if part.table.measures:
        _Placing(part, options, state, may_ask).run()
    state.parts.append(part)


def _stated_home(part: Part, options: ImportOptions, state: ImportState) -> Home:
    advertiser, client = part.profile.advertiser, part.profile.advertiser
    platform = options.platform or part.table.platform or UNKNOWN
    ids = part.written("advertiser_id") - {None}
    for other in state.parts if advertiser else ():
        if other.profile.advertiser == advertiser or (ids and ids == other.written("advertiser_id") - {None}):
            client = other.client
            if other.home.account.platform == platform:
                advertiser = other.home.advertiser or advertiser
    if options.client is not None:
        client = options.client.strip() or None
    known = {other.client.casefold(): other.client for other in state.parts if other.client}
    return Home(
        Account(platform, part.currency or options.currency, client and known.get(client.casefold(), client)),
        advertiser,
    )


class _Placing:
    def __init__(self, part: Part, options: ImportOptions, state: ImportState, may_ask: bool) -> None:
        self.part, self.options, self.state, self.may_ask = part, options, state, may_ask
        self.stated, self.homes = part.home, state.homes()
        self.is_named = options.client is not None or self.stated.account.client is not None
        self.fits = {home: kinship.name_fit(part, parts[-_RECENT:]) for home, parts in self.homes.items()}
        self.comparisons = {
            home: compare(part, home, self.homes[home], state.contents.renames)
            for home in self._worth_comparing()
        }

    def _worth_comparing(self) -> list[Home]:
        """An agency has many clients, and most have a campaign called Brand."""
        possible = [home for home in self.homes if self._may_be(home)]
        if any(self.fits[home][0] for home in possible):
            possible = [
                home
                for home in possible
                if self.fits[home][0] or self._is_own(home) or not home.account.client
            ]
        if self.is_named and any(map(self._is_own, possible)):
            return possible
        return possible + [
            home for home in self.homes if not self._may_be(home) and self._may_be_misnamed(home)
        ]

    def run(self) -> None:
        self._check_not_shared()
        self._check_not_anothers()
        homes = self._by_figures() or self._by_names()
        settlement = Settlement(self.part, self.options, self.state, self.may_ask)
        disputed = [home for home in homes if self._gaps(home)]
        if disputed and self.options.overlap == "add":
            self.part.home = self._apart_from(disputed[0])
            return
        self._join(homes)
        if not (homes or self.is_named):
            self._take_the_client_in_its_file_name()
        instead = [
            home
            for home in self.comparisons
            if home not in homes and self._may_be(home) and not self._gaps(home)
        ]
        settlement.settle(
            [each for home in homes for each in self.comparisons[home]],
            [home for home in instead if home.account.client and not self.is_named],
        )

    def _may_be(self, home: Home) -> bool:
        """Nothing that the file or the user says rules it out."""
        own, theirs = self.stated.account, home.account
        clients = not self.is_named or theirs.client == own.client or not theirs.client
        advertisers = len({self.stated.advertiser, home.advertiser} - {None}) < 2
        platforms = len({own.platform, theirs.platform} - {UNKNOWN}) < 2
        return clients and advertisers and platforms and len({own.currency, theirs.currency} - {None}) < 2

    def _may_be_misnamed(self, home: Home) -> bool:
        """An ad account can be renamed, a client mistyped, and a reworked sheet can look like another platform's."""
        own, theirs = self.stated.account, home.account
        if self.fits[home][0] <= 0.5 or len({own.currency, theirs.currency} - {None}) > 1:
            return False
        other_platform_meant = self.options.platform or _AD_SERVER in (own.platform, theirs.platform)
        return own.platform == theirs.platform or not other_platform_meant

    def _is_ruled_out(self, home: Home) -> bool:
        """By the user, whose word no figures overrule."""
        other_client = self.options.client is not None and home.account.client != self.stated.account.client
        return not self._may_be(home) and bool(other_client or self.options.advertiser)

    def _check_not_anothers(self) -> None:
        for home, comparisons in self.comparisons.items():
            twin = next((each for each in comparisons if each.evidence.unmistakable), None)
            if twin and self._is_ruled_out(home) and self.options.overlap != "add":
                raise questions.about_a_twin(self.part, twin.other)

    def _is_own(self, home: Home) -> bool:
        """It goes there unless there is a reason against it."""
        return home.account == self.stated.account and self.stated.advertiser in (None, home.advertiser)

    def _is_a_stranger(self, home: Home) -> bool:
        """It has names, and neither any of those nor its platform and currency are that home's."""
        has_names = any(kinship.names_in(self.part, other) for other in self.homes[home][-_RECENT:])
        elsewhere = replace(home.account, client=None) != replace(self.stated.account, client=None)
        return has_names and elsewhere and not self.fits[home][0]

    def _gaps(self, home: Home) -> list[Comparison]:
        return [each for each in self.comparisons[home] if each.evidence.gaps]

    def _agreeing(self, home: Home) -> list[Comparison]:
        found = [
            each for each in self.comparisons[home] if each.evidence.agreed > len(each.evidence.gaps) // 2
        ]
        if self._is_a_stranger(home):
            return [each for each in found if each.evidence.unmistakable]
        if self._may_be(home):
            # A client that is named is not merged with one that is not on figures that are merely near.
            loosely = (
                self._is_own(home) or not self.is_named or home.account.client == self.stated.account.client
            )
            return [each for each in found if loosely or each.evidence.exact]
        renamed = kinship.share_a_word(self.stated.advertiser or "", home.advertiser or "")
        return [each for each in found if each.evidence.unmistakable or (renamed and each.evidence.exact)]

    def _by_figures(self) -> list[Home]:
        homes = [home for home in self.comparisons if self._agreeing(home) and not self._is_ruled_out(home)]
        if not homes:
            return []
        if any(each.evidence.exact for home in homes for each in self._agreeing(home)):
            homes = [home for home in homes if any(each.evidence.exact for each in self._agreeing(home))]
        if self._are_rivals(homes):
            clients = sorted({home.account.client for home in homes if home.account.client})
            if len(clients) > 1 and all(self.fits[home][0] < 1 for home in homes) and self.may_ask:
                raise questions.about_several_clients(self.part, self.part, clients)
            homes = [self._likeliest(homes)]
        if self.is_named and not any(home.account.client for home in homes):
            homes += [home for home in self.comparisons if self._is_own(home) and home not in homes][:1]
        return homes

    def _are_rivals(self, homes: Sequence[Home]) -> bool:
        """They were told apart for a reason, so one report's agreeing with both does not make them one."""
        return len({home.segment for home in homes}) > 1 or any(
            len(set(values) - {None, UNKNOWN}) > 1
            for values in zip(
                *((h.account.client, h.account.platform, h.account.currency, h.advertiser) for h in homes),
                strict=True,
            )
        )

    def _by_names(self) -> list[Home]:
        possible = [home for home in self.comparisons if self._may_be(home)]
        own = [home for home in possible if self._is_own(home)]
        if self.is_named:
            kin = [home for home in possible if home.account.client == self.stated.account.client]
            fitting = own or [home for home in kin if self._has_its_names(home) or self._is_in_question(home)]
            orphans = [home for home in possible if home not in kin and self._is_its_history(home)]
            return ([self._likeliest(fitting)] if fitting else []) + orphans[:1]
        fitting = [home for home in possible if self._has_its_names(home) or self._is_in_question(home)]
        if not fitting:
            fitting = [home for home in possible if self._is_in_its_file_name(home)]
        return [self._likeliest(fitting)] if fitting else [home for home in own if not home.segment][:1]

    def _has_its_names(self, home: Home) -> bool:
        parts = self.homes[home][-_RECENT:]
        same_layout = any(kinship.layout_of(each) == kinship.layout_of(self.part) for each in parts)
        # Names such as "Brand" recur on every platform.
        if home.account.platform != self.stated.account.platform and not same_layout:
            return False
        if not kinship.names_in(self.part):
            return same_layout
        return self.fits[home][0] > 0.5 or (self.fits[home][0] > 0 and self._has_its_kind(home))

    def _has_its_kind(self, home: Home) -> bool:
        return any(
            kinship.kind_of(each) == kinship.kind_of(self.part) for each in self.homes[home][-_RECENT:]
        )

    def _is_in_its_file_name(self, home: Home) -> bool:
        same_platform = home.account.platform == self.stated.account.platform
        return same_platform and kinship.share_a_word(
            home.account.client or "", kinship.file_pattern(self.part.table.name)
        )

    def _take_the_client_in_its_file_name(self) -> None:
        """For a client's first report from a platform, which has nothing to be compared with."""
        pattern, account = kinship.file_pattern(self.part.table.name), self.part.home.account
        clients = {home.account.client for home in self.homes if home.account.client}
        named = [client for client in clients if kinship.mentions(pattern, client)]
        if len(named) == 1 and not any(
            home.account == replace(account, client=named[0]) for home in self.homes
        ):
            self.part.home = replace(self.part.home, account=replace(account, client=named[0]))
            self.state.notes[self.part.table.id].append(f"The file's name says that it is {named[0]}'s.")

    def _is_in_question(self, home: Home) -> bool:
        """The two have names and days in common, so it cannot simply be put beside that home."""
        if self._is_a_stranger(home):
            return False
        for each in self.comparisons[home]:
            evidence = each.evidence
            related = each.grain or each.shared or home.account == self.stated.account
            if related and (evidence.gaps or evidence.consistent or evidence.pairings):
                return True
        return False

    def _is_its_history(self, home: Home) -> bool:
        """Earlier imports without a client, which have so many of its names that they must be this client's."""
        if self._gaps(home) or home.account.platform != self.stated.account.platform:
            return False
        many = len(kinship.names_in(self.part)) >= _TELLING_NAMES and self.fits[home][1] > 0.6
        related = any(each.evidence.consistent or each.evidence.pairings for each in self.comparisons[home])
        return related or (many and kinship.size_ratio(self.part, self.homes[home]) <= kinship.SAME_SIZE)

    def _likeliest(self, homes: Sequence[Home]) -> Home:
        """One of `homes`. If that has a gap, the question about it follows."""
        ratios = {home: kinship.size_ratio(self.part, self.homes[home]) for home in homes}
        named = [home for home in homes if self._is_in_its_file_name(home)]
        best_fit = max(self.fits[home] for home in homes)
        tests = (
            named,
            [home for home in homes if self.fits[home] == best_fit or self.fits[home][1] > best_fit[1] - 0.1],
            [home for home in homes if self._has_its_kind(home)],
            [home for home in homes if ratios[home] <= kinship.SAME_SIZE],
        )
        left = list(homes)
        for passing in tests:
            left = [home for home in left if home in passing] or left
        if self.options.overlap and (disputed := [home for home in homes if self._gaps(home)]):
            return next((home for home in left if home in disputed), disputed[0])
        # Each of the others has that day already, with other figures.
        left = [home for home in left if not self._gaps(home) and ratios[home] <= kinship.SAME_SIZE] or left
        if self._gaps(left[0]) or not self.may_ask:
            return left[0]
        if len({replace(home, segment=None) for home in left}) > 1:
            raise questions.about_the_owner(self.part, left)
        (home, *_) = left
        unsupported = not (
            self.is_named or home in named or self.comparisons[home] or self._has_its_kind(home)
        )
        if home.account.client and unsupported and ratios[home] > kinship.SAME_SIZE:
            raise questions.about_the_owner(self.part, left)
        return home

    def _apart_from(self, home: Home) -> Home:
        own_gaps = self.stated in self.comparisons and self._gaps(self.stated)
        if self.stated.account.platform != home.account.platform and not own_gaps:
            return self.stated
        return replace(self._merged([home]), segment=self.part.table.id)

    def _merged(self, homes: Sequence[Home]) -> Home:
        """The most that is known of them all. What is there already stands, unless the user has said otherwise."""
        known = [*homes, self.stated]
        return Home(
            Account(
                next((home.account.platform for home in known if home.account.platform != UNKNOWN), UNKNOWN),
                next(filter(None, (home.account.currency for home in known)), None),
                next(filter(None, (home.account.client for home in known)), None),
            ),
            next(filter(None, (home.advertiser for home in known)), None),
            next((home.segment for home in homes), None),
        )

    def _join(self, homes: Sequence[Home]) -> None:
        part, target = self.part, self._merged(homes)
        notes = self.state.notes[part.table.id]
        if homes and (
            target.account.platform != self.stated.account.platform
            or target.account.client != self.stated.account.client
        ):
            notes.append(f"It matches earlier reports of {target.account}, so it counts there.")
        for home in homes:
            if home != target:
                moving = (
                    self._linked(home) if home.account.client != target.account.client else self.homes[home]
                )
                if home.account != target.account:
                    notes.append(
                        f"{_some(moving)} now counts as {target.account}, since it matches this file."
                    )
                self.state.move(moving, target)
        part.home = target

    def _linked(self, home: Home) -> list[Part]:
        """Imports without a client may be of several, so only those that are linked to this file get its client."""
        parts = self.homes[home]
        matched = [
            each.other for each in self.comparisons[home] if each.evidence.agreed or each.evidence.consistent
        ]
        matched += [each.other for each in self.comparisons[home] if each.evidence.pairings]
        alike = [part for part in parts if kinship.name_fit(self.part, [part])[0] > 0.5]
        return kinship.connected(dict.fromkeys([*matched, *alike]), parts)

    def _check_not_shared(self) -> None:
        """An earlier report without account names may hold several of the clients that files now tell apart."""
        client = self.stated.account.client
        if not (client and self.may_ask):
            return
        for home, comparisons in self.comparisons.items():
            for each in comparisons:
                adopted = home.account.client not in (None, client) and not each.other.profile.advertiser
                if (
                    adopted
                    and each.evidence.exact
                    and self.fits[home][1] < 0.9
                    and each.other.former_accounts
                ):
                    raise questions.about_several_clients(
                        self.part, each.other, [str(home.account.client), str(client)]
                    )


def _some(parts: Sequence[Part]) -> str:
    names = list(dict.fromkeys(part.table.name for part in parts))
    return names[-1] + (f", with {len(names) - 1} more," if len(names) > 1 else "")
