"""Whether the order of arrival can change a result, and the cheapest cure if it can."""
