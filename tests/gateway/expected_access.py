"""The lowest role that may use each route. It is written out here, independently of the declarations."""

PUBLIC = "public"
# In ascending order of privilege.
ACCESS_LEVELS = (PUBLIC, "viewer", "operator", "admin")

_ROUTES_BY_LEVEL = {
    PUBLIC: """
        GET /api/oidc
        GET /healthz
        GET /metrics
        GET /openapi.json
        GET /readyz
        POST /api/oidc/authorization
        POST /api/oidc/session
        POST /api/session
    """,
    "viewer": """
        DELETE /api/session
        DELETE /api/sessions
        GET /api/alerts
        GET /api/camera-settings
        GET /api/cameras
        GET /api/cameras/{camera}/quality
        GET /api/cameras/{camera}/snapshot
        GET /api/events
        GET /api/groups
        GET /api/health
        GET /api/history
        GET /api/lists
        GET /api/people
        GET /api/people/{person}
        GET /api/portraits/{portrait}
        GET /api/reports/attendance
        GET /api/reports/presence
        GET /api/reports/timeline
        GET /api/reports/visits
        GET /api/rules
        GET /api/session
        GET /api/sessions
        GET /api/sightings
        GET /api/sightings/{track}
        GET /api/snapshots/{track}
        POST /api/session/password
    """,
    "operator": """
        DELETE /api/portraits/{portrait}
        DELETE /api/suggestions/{suggestion}
        GET /api/history.csv
        GET /api/reports/attendance.csv
        GET /api/reports/attendance.xlsx
        GET /api/suggestions
        GET /api/suggestions/{suggestion}
        PATCH /api/people/{person}
        POST /api/alerts/{seq}/acknowledgement
        POST /api/corrections
        POST /api/identify
        POST /api/imports
        POST /api/merges
        POST /api/people
        POST /api/suggestions/{suggestion}/approval
        POST /api/syncs
    """,
    "admin": """
        DELETE /api/camera-settings/{camera}
        DELETE /api/cameras/{camera}/quality
        DELETE /api/people/{person}
        DELETE /api/rules/{rule}
        DELETE /api/tokens/{token}
        DELETE /api/users/{user}
        GET /api/audit
        GET /api/cameras/{camera}/still
        GET /api/person-exports/{person}
        GET /api/tokens
        GET /api/users
        PATCH /api/users/{user}
        POST /api/cameras/{camera}/test
        POST /api/onvif/discovery
        POST /api/onvif/streams
        POST /api/tokens
        POST /api/users
        POST /api/users/{user}/password
        PUT /api/camera-settings/{camera}
        PUT /api/rules/{rule}
    """,
}
LOWEST_LEVELS = {
    line.strip(): level for level, lines in _ROUTES_BY_LEVEL.items() for line in lines.strip().splitlines()
}

# The operator's routes that the built-in viewer token may also use.
BUILT_IN_VIEWER_ROUTES = {
    "GET /api/history.csv",
    "GET /api/reports/attendance.csv",
    "GET /api/reports/attendance.xlsx",
    "POST /api/identify",
}


def list_allowed_routes(level):
    rank = ACCESS_LEVELS.index(level)
    return {route for route, lowest in LOWEST_LEVELS.items() if ACCESS_LEVELS.index(lowest) <= rank}
