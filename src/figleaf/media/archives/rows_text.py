"""The rows of the table of container formats for text."""

import filetype

from figleaf.encoding import looks_like_text
from figleaf.media.archives.encoded import encoded_members
from figleaf.media.archives.holder import ContainerFormat, Holder
from figleaf.media.text.wrapping import may_be_encoded

_STRAY_CONTROL_SHARE = 0.02


def _may_hold_encoded(it: Holder) -> bool:
    if it.size <= len(it.head):
        return may_be_encoded(it.head)
    is_media = (
        filetype.is_image(it.head) or filetype.is_video(it.head) or filetype.is_audio(it.head)
    )
    return not is_media or looks_like_text(it.head, _STRAY_CONTROL_SHARE)


FORMATS = (ContainerFormat("text", _may_hold_encoded, encoded_members, has_own_content=True),)
