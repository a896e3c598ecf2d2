"""The files of a raw Nymeria sequence that are not Aria's own: the Xsens body and the narration."""
