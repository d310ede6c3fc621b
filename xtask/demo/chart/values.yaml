interval: 30s
