"""The verdict on a file's own pictures and words, for callers that leave its members aside."""

from figleaf.results import Result, severities_of


def without_members(result: Result) -> Result:
    """Its `flagged` no longer counts the files inside it. A confirmation still does."""
    if not (result.members and result.flagged):
        return result
    verdict = result.review and result.review.verdict
    is_cleared = result.review and verdict == "rejected" and not result.review.is_outdated
    if verdict == "confirmed" or severities_of(result) or (result.alerts and not is_cleared):
        return result
    return result.model_copy(update={"flagged": False if result.status == "ok" else None})
