"""What waits on a person.

record    alerts (from a watcher), questions (from a job) and counts (third strikes), in `store`
review    evidence brings each item up to date, and nothing else resolves one
read      reading (the queue as it stands), cursors (what is new since an earlier read)
"""

from pulse.queue.items import Item
from pulse.queue.reading import open_items

__all__ = ["Item", "open_items"]
