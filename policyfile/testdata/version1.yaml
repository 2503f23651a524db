# A policy file of version 1, with every key. Do not change it: every later
# release must read it the same way.
version: 1
preset: webhook

allow: &hosts
  - api.example.com
  - "*.example.org:8443"
  - db.internal
deny: ["*.internal.example", 192.0.2.0/24, "[2001:db8::1]"]
allow_private: *hosts
networks: ["@private", 203.0.113.0/24]

schemes: [https]
ports: [443, 8443]
allow_bad_ports: true
methods: [GET, POST]
allow_userinfo: false
allow_upgrade: true
strict_urls: true
skip_blocked_answers: true

redirects: same-origin
max_redirects: 3
allow_downgrade: true
allow_cross_origin_body: true

timeout: 1m30s
stall_timeout: 500ms
max_url_length: 2048
max_request_bytes: 2 MB
max_response_bytes: none
max_response_header_bytes: 32KiB
max_lookups: 64

request_headers: [Accept, X-Trace]
cross_origin_headers: [X-Trace]
insecure_forward_headers: true
response_headers: []
