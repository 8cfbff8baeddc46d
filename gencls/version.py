"""The release. It is stated here so that nothing needs the package's installed metadata."""

VERSION = "0.2.0"
