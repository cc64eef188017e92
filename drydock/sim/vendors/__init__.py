"""How each maker's servers differ from the standard. Each quirk has its source beside it.

"The mockup" is the maker's folder under tests/mockups in github.com/NVIDIA/libredfish, which was recorded from a real
BMC. A "note" is a file in releasenotes/notes of openstack/ironic or openstack/sushy. Real delays of seconds or minutes
are cut short, so that a rehearsal stays quick.
"""
