"""What waits on a person: alerts, proposals, escalations, third strikes and questions."""

from pulse.queue.items import QueueItem
from pulse.queue.reading import open_items

__all__ = ["QueueItem", "open_items"]
