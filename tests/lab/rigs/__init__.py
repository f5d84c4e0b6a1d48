"""What the cases are built from: environments, sysroots, emulators and drivers."""
