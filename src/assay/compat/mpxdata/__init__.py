"""IBM InfoSphere MDM's `mpxdata`: its job template and its `mpxdata.cfg`."""
