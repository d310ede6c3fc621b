apiVersion: v2
name: cmmc
description: Merges many teams' ConfigMap fragments into one ConfigMap
type: application
version: 0.4.0
appVersion: 0.4.0
annotations:
  licenses: Apache-2.0
