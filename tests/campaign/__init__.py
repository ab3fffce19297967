"""The fault campaign: the real binaries under random faults, judged from outside. See docs/campaign.md.

`rig` runs the fleet behind proxies, `load` gives it work and `faults` breaks it. All three write into one
`Evidence`, which is all that `checks` ever sees.
"""
