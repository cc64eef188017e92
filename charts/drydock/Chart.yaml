apiVersion: v2
name: drydock
description: A bare-metal provisioner, with its API and its orchestrators apart on one PostgreSQL database.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
