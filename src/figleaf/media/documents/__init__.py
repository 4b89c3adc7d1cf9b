"""The words, pictures and attachments of PDF, RTF and OLE files."""
