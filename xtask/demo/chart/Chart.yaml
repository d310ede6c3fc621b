apiVersion: v2
name: prometheus
description: Stands for a chart that renders Prometheus's config, and knows nothing of cmmc
version: 1.0.0
