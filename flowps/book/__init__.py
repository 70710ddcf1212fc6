"""Execute the notebooks, store their recorded runs, and build the site."""

#: The environment variable in which `flowps record` names the tables to recompute, as JSON.
RECORD_REQUEST_VARIABLE = "FLOWPS_RECORD_REQUEST"
#: The key in an output's metadata that marks it as the notice of a stale record.
STALE_RECORD_KEY = "flowps_stale_record"
