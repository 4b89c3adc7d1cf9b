"""The rows of the table of container formats for images."""

from figleaf.media.archives.holder import ContainerFormat

FORMATS: tuple[ContainerFormat, ...] = ()
