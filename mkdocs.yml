site_name: Drydock
strict: true
use_directory_urls: false  # So that site/ can be read without a web server.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format

nav:
  - Overview: index.md
  - Tutorial:
      - tutorial/first-site.md
  - How-to guides:
      - Setting up:
          - how-to/probe.md
          - how-to/import.md
          - how-to/pallet.md
          - how-to/bare-metal.md
          - how-to/fewer-starts.md
          - how-to/adopt.md
          - how-to/maas.md
          - how-to/migration.md
          - how-to/lab.md
      - Running a site:
          - how-to/plans-and-rollouts.md
          - how-to/change-without-a-wipe.md
          - how-to/console-and-logs.md
          - how-to/rescue.md
          - how-to/protect-a-node.md
          - how-to/cancel-and-retry.md
          - how-to/images.md
          - how-to/whole-disk-images.md
          - how-to/first-boot.md
          - how-to/drift.md
          - how-to/erase.md
          - how-to/share-a-site.md
          - how-to/read-hardware.md
          - how-to/hardware.md
          - how-to/secure-boot.md
          - how-to/bmc-passwords.md
          - how-to/firmware.md
          - how-to/raid.md
          - how-to/kubernetes.md
          - how-to/clusters.md
          - how-to/kubeadm.md
          - how-to/back-up-a-cluster.md
          - how-to/airflow.md
      - Running the service:
          - how-to/production.md
          - how-to/scaling.md
          - how-to/run-in-kubernetes.md
          - how-to/webhooks-and-alerts.md
          - how-to/backup-and-restore.md
          - how-to/upgrade.md
      - Extending:
          - how-to/write-a-driver.md
          - how-to/write-an-action.md
  - Explanation:
      - explanation/safety.md
      - explanation/life-cycle.md
      - explanation/architecture.md
      - explanation/one-deploy.md
      - explanation/testing.md
      - explanation/chaos.md
      - explanation/performance.md
  - Reference:
      - reference/designs.md
      - reference/design-reference.md
      - reference/disks-and-networks.md
      - reference/bmc-drivers.md
      - reference/cli.md
      - reference/import.md
      - reference/api.md
      - reference/web-page.md
      - reference/simulator.md
      - public-interface.md
      - reference/glossary.md
