"""What a replay needs beyond a native run: exact bundles on Beam, and reloaded modules."""
