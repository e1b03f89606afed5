# Lay this over your values, and install it as a release of its own. It only reports, so it is safe beside a live autoscaler.
# Use that one's namespace, where its record of open orders is.
dryRun: true
