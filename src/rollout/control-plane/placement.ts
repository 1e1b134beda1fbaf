import { compareText } from "../../api/object.ts";
import { troubleOf } from "./quorum.ts";
import type { Member, View } from "./view.ts";

const countIn = (members: readonly Member[], domain: string | undefined): number =>
  members.filter(({ failureDomain }) => failureDomain === domain).length;

/** The domain with the fewest up-to-date machines, and then the fewest of any kind. */
export function domainForNewMachine({ members, failureDomains }: View): string | undefined {
  const staying = members.filter(({ deletion }) => !deletion);
  const current = staying.filter(({ change }) => !change);
  return failureDomains.toSorted(
    (a, b) =>
      countIn(current, a) - countIn(current, b) || countIn(staying, a) - countIn(staying, b) || compareText(a, b),
  )[0];
}

/** The machine to remove or update next. */
export function nextMachine(view: View): Member {
  const { members, failureDomains } = view;
  const outdated = members.filter(({ change }) => change);
  const candidates = [
    outdated.filter(({ marked }) => marked),
    members.filter(({ marked }) => marked),
    outdated.filter(({ update }) => update),
    outdated.filter((member) => troubleOf(view, member)),
    outdated.filter(({ available }) => !available),
    outdated,
    members.filter((member) => member.failure || troubleOf(view, member)),
    members,
  ].find((group) => group.length > 0) as Member[];
  const crowding = ({ failureDomain = "" }: Member): number =>
    failureDomains.includes(failureDomain) ? countIn(members, failureDomain) : members.length + 1;
  return candidates.toSorted((a, b) => crowding(b) - crowding(a))[0] as Member;
}
