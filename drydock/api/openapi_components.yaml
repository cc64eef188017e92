# The `components` of openapi.yaml. openapi.py adds the enumerations, and the actions' options.
securitySchemes:
  token: {type: apiKey, in: header, name: X-Auth-Token}
  node_key: {type: apiKey, in: header, name: X-Bootaction-Key}
schemas:
  Names: {type: array, items: {type: string}}
  Labels: {type: object, additionalProperties: {type: string}}
  Text: {type: [string, 'null']}
  Error:
    anyOf:
      - type: object
        required: [type, message, retry]
        properties: {type: {const: error}, message: {type: string}, retry: {type: boolean}}
      - type: object
        required: [title]
        properties: {title: {type: string}, description: {type: string}}
  NodeFilter:
    description: Null selects every node.
    type: [object, 'null']
    required: [filter_set_type, filter_set]
    additionalProperties: false
    properties:
      filter_set_type: {enum: [union, intersection]}
      filter_set:
        type: array
        minItems: 1
        items:
          type: object
          required: [filter_type]
          additionalProperties: false
          properties:
            filter_type: {enum: [union, intersection]}
            node_names: &names {$ref: '#/components/schemas/Names'}
            node_tags: *names
            rack_names: *names
            node_labels: {$ref: '#/components/schemas/Labels'}
            rack_labels: {$ref: '#/components/schemas/Labels'}
  TaskRequest:
    type: object
    required: [action]
    properties:
      action: {$ref: '#/components/schemas/Action'}
      design_ref: {type: string, maxLength: 4096}
      node_filter: {$ref: '#/components/schemas/NodeFilter'}
  Task:
    type: object
    required: [task_id, action, status, result, design_ref, parent_task_id, subtask_id_list, created, updated]
    properties:
      task_id: {type: string}
      action: {type: string}
      status: {$ref: '#/components/schemas/TaskStatus'}
      result: {$ref: '#/components/schemas/Result'}
      design_ref: {type: string}
      node_filter: {type: [object, 'null']}
      node: &text {$ref: '#/components/schemas/Text'}
      parent_task_id: *text
      subtask_id_list: *names
      created: {type: string}
      created_by: *text
      updated: {type: string}
      terminate: {type: boolean}
      terminated: *text
      terminated_by: *text
      retry: {type: integer}
      retry_of: &retry_of {type: [string, 'null'], description: The task that this one repeats.}
      options: &options {type: object, description: 'What the request asked for, such as approvals.'}
      images: &images {$ref: '#/components/schemas/Labels', description: The SHA-256 that it pinned for each image.}
      steps:
        type: array
        items:
          type: object
          properties:
            name: {type: string}
            status: {$ref: '#/components/schemas/ResultStatus'}
            started: {type: string}
            finished: *text
            waiting_for: *text
      build_data: {type: array, items: {$ref: '#/components/schemas/BuildData'}}
      subtask_errors: {type: object, additionalProperties: {$ref: '#/components/schemas/Result'}}
  Result:
    type: object
    required: [status, successes, failures, links, details]
    properties:
      status: {$ref: '#/components/schemas/ResultStatus'}
      successes: *names
      failures: *names
      untouched: *names
      links: {type: array, items: {type: object, properties: {rel: {type: string}, href: {type: string}}}}
      details:
        type: object
        required: [errorCount, messageList]
        properties:
          errorCount: {type: integer}
          messageList: {type: array, items: {$ref: '#/components/schemas/Message'}}
  Message:
    type: object
    required: [message, error, context_type, context, ts]
    properties:
      message: {type: string}
      error: {type: boolean}
      context_type: {type: string}
      context: {type: string}
      ts: {type: string}
  Status:
    type: object
    required: [status, code, details]
    properties:
      status: {enum: [Success, Failure]}
      code: {type: integer}
      message: *text
      reason: *text
      details:
        type: object
        properties:
          errorCount: {type: integer}
          messageList:
            type: array
            items:
              type: object
              required: [message, error]
              properties:
                message: {type: string}
                error: {type: boolean}
                name: {type: string}
                level: {enum: [Info, Warning, Error]}
                diagnostic: *text
                documents: {type: array, items: {type: object}}
  Plan:
    type: object
    required: [plan_id, design_ref, created, counts]
    properties:
      plan_id: {type: string}
      design_ref: {type: string}
      created: {type: string}
      created_by: *text
      task_id: *text
      counts: {type: object, additionalProperties: {type: integer}}
      outlook:
        type: [object, 'null']
        description: Only if it was asked for. Null once the plan has been applied.
        required: [stale, refusals, members]
        properties:
          stale: {type: [string, 'null'], description: Why it can no longer be applied.}
          refusals: {type: object, additionalProperties: {type: string}, description: Why each of these nodes would be left alone.}
          members: {type: object, additionalProperties: {type: string}, description: The cluster of each node that has one.}
      notes:
        type: array
        description: What there is to know of nodes that the plan does not wipe.
        items: {type: object, required: [node, note], properties: {node: {type: string}, note: {type: string}}}
      changes:
        type: array
        items:
          type: object
          required: [node, change, wipes, reasons]
          properties:
            node: {type: string}
            change: {type: string}
            wipes: {type: boolean}
            reasons: *names
            fields: {type: array, items: {type: object}}
            disks: {type: array}
            drives: {type: array, description: Those of `disks` that configuring the hardware would wipe.}
            reboots: {type: integer, description: How many configuring the hardware takes beyond an install's own.}
            read_at: *text
  Cluster:
    type: object
    required: [name, status, status_reason, health, task_id, engine, endpoint, members]
    properties:
      name: {type: string}
      status: {type: string, pattern: '^(CREATE|UPDATE|DELETE)_(IN_PROGRESS|COMPLETE|FAILED)$'}
      status_reason: *text
      health: {type: string, enum: [HEALTHY, UNHEALTHY, UNKNOWN]}
      verification:
        type: [object, 'null']
        description: The check that set the health.
        required: [task_id, at, faults]
        properties:
          task_id: {type: string}
          at: {type: string}
          faults: {type: object, additionalProperties: {type: string}, description: Why each of these members is not well.}
      task_id: {type: string, description: The task that set the status.}
      updated: *text
      engine: *text
      endpoint: *text
      spec: {type: [object, 'null'], description: The Cluster document as it was deployed.}
      template: {type: [object, 'null'], description: 'Its template, with no manifests, flags or packages.'}
      members:
        type: array
        items:
          type: object
          required: [node, group, rack, address, roles, state]
          properties:
            node: {type: string}
            group: {type: string}
            rack: *text
            address: {type: string}
            roles: *names
            labels: {$ref: '#/components/schemas/Labels'}
            taints: *names
            state: {type: string, enum: [joining, active, leaving, lost]}
            version: *text
            os: *text
            certificates_expire: *text
  BuildData:
    type: object
    required: [node_name, task_id, collected_date, generator, data_format, data_element]
    additionalProperties: {type: string}
  Lock:
    type: [object, 'null']
    required: [reason, locked_by, locked_at]
    properties: {reason: {type: string}, locked_by: *text, locked_at: {type: string}}
  Machine:
    type: object
    required: [hostname, status_name, power_state]
    properties:
      hostname: {type: string}
      status_name: {type: string}
      power_state: {type: string}
      power_address: *text
      boot_mac: *text
      boot_ip: *text
      cpu_count: {type: integer}
      memory: {type: integer, description: MiB}
      lock: &lock {$ref: '#/components/schemas/Lock'}
  Identity: {type: object, properties: {uuid: *text, serial: *text, macs: *names}}
  Hardware:
    type: object
    description: What the BMC last reported. A list or a map that is not known is empty.
    required: [health, firmware, bios, storage, secure_boot, log, unread, read_at]
    properties:
      vendor: {type: [string, 'null']}
      model: {type: [string, 'null']}
      health: {enum: [OK, Warning, Critical, null]}
      health_problems: {type: array, items: {type: string}}
      firmware:
        type: array
        description: The images that are running.
        items: {type: object, required: [id, name, version]}
      bios: {type: object, description: "By the vendor's names, without passwords and hashes."}
      bios_pending: {type: object, description: The values that the next restart will change.}
      storage:
        type: array
        items: {type: object, required: [id, name, levels, drives, volumes, health]}
      secure_boot: {type: [boolean, 'null'], description: At the next boot.}
      secure_boot_active: {type: [boolean, 'null'], description: At the last boot.}
      secure_boot_mode: {type: [string, 'null']}
      secure_boot_authorities: {type: [array, 'null'], items: {type: string}}
      log:
        type: array
        description: Newest first.
        items: {type: object, required: [id, created, severity, message]}
      unread: {type: object, additionalProperties: {type: string}, description: Why the last read of a part failed.}
      read_at: {type: object, additionalProperties: {type: string}, description: When each part was read.}
  Node:
    type: object
    required: [name, state, identity, history]
    properties:
      name: {type: string}
      state: {type: string}
      identity: {$ref: '#/components/schemas/Identity'}
      shared_identifiers: *text
      bmc: *text
      power: *text
      inventory: {type: [object, 'null']}
      image: {type: [object, 'null'], properties: {name: {type: string}, sha256: {type: string}}}
      lock: *lock
      rescue:
        type: [object, 'null']
        description: Set while the node is in rescue mode.
        properties:
          former_state: {type: string}
          since: {type: string}
          address: *text
          host_key: *text
          fingerprint: *text
          is_up: {type: boolean, description: Whether that ramdisk has called within the last minute.}
      hardware: {oneOf: [{$ref: '#/components/schemas/Hardware'}, {type: 'null'}]}
      history: {type: array, items: {type: object}, description: Newest first.}
  SignedCertificate:
    type: object
    required: [certificate, signature]
    properties:
      certificate:
        type: object
        required: [kind, id, node, task_id, requested_by, completed_at, erase, machine, drives, kept, hidden]
        properties:
          kind: {const: drydock/ErasureCertificate/v1}
          id: {type: string}
          node: {type: string}
          task_id: {type: string}
          requested_by: *text
          on_behalf_of: *text
          requested_at: {type: string}
          completed_at: {type: string}
          issuer: {type: string}
          erase: {enum: [clear, purge]}
          machine: {type: object}
          drives: {type: array, items: {type: object, required: [name, model, serial, size, method, verification]}}
          kept: {type: array, items: {type: object, required: [name, model, serial, size]}}
          hidden: {type: array, items: {type: object, required: [behind, note]}}
      signature:
        type: object
        required: [algorithm, key_id, value]
        properties: {algorithm: {const: Ed25519}, key_id: {type: string}, value: {type: string}}
  Token:
    type: object
    required: [name, roles, created]
    properties:
      name: {type: string}
      roles: *names
      created: {type: string}
      created_by: *text
      racks: *names
      tags: *names
      expires: *text
      expired: {type: boolean}
      token: {type: string, description: Only in the reply that creates it.}
  Activity:
    type: object
    required: [task_id, action, phase, step, waiting_for, failure]
    properties:
      task_id: {type: string}
      action: {type: string}
      phase: {enum: [waiting, running, succeeded, failed, untouched]}
      step: {type: [string, 'null']}
      waiting_for: {type: [string, 'null']}
      failure: {type: [string, 'null']}
      findings: {type: array, items: {type: object}, description: The drift that a check has found.}
  NodeTask:
    $ref: '#/components/schemas/Activity'
    required: [parent_task_id, created]
    properties: {parent_task_id: {type: string}, created: {type: string}}
  NodeOverview:
    type: object
    required: [name, rack, state, power, activity]
    properties:
      name: {type: string}
      rack: {type: [string, 'null']}
      state: {type: [string, 'null'], description: Null until the node has a record.}
      power: {type: [string, 'null']}
      lock: *lock
      activity:
        description: The subtask that has the node or is next in line, or else the last one that ran on it.
        anyOf:
          - {$ref: '#/components/schemas/Activity', properties: {parent_task_id: {type: string}}}
          - {type: 'null'}
      failures:
        type: array
        description: The failed subtasks that no later one has put right, newest first.
        items: {$ref: '#/components/schemas/NodeTask'}
      drift:
        description: The last drift check, if it found any and the node has not been installed or erased since.
        anyOf: [$ref: '#/components/schemas/NodeTask', type: 'null']
  TaskOverview:
    type: object
    required: [task_id, action, design_ref, plan_id, status, result, failure, created, created_by, updated, counts]
    properties:
      task_id: {type: string}
      action: {type: string}
      design_ref: {type: string}
      plan_id: {type: [string, 'null']}
      cluster: {type: [string, 'null']}
      status: {$ref: '#/components/schemas/TaskStatus'}
      result: {$ref: '#/components/schemas/ResultStatus'}
      failure: {type: [string, 'null']}
      created: {type: string}
      created_by: {type: [string, 'null']}
      updated: {type: [string, 'null']}
      counts: {type: object, additionalProperties: {type: integer}, description: Subtasks by phase.}
      drifted: {type: integer, description: How many of the subtasks that succeeded found drift.}
      retry_of: *retry_of
      options: *options
      images: *images
  Timeline:
    $ref: '#/components/schemas/TaskOverview'
    description: Times that are numbers are seconds since `created`, by the database's clock.
    required: [now, subtasks]
    properties:
      now: {type: number}
      node_filter: {type: [object, 'null']}
      subtasks:
        type: array
        items:
          $ref: '#/components/schemas/Activity'
          required: [node, steps]
          properties:
            node: {type: [string, 'null']}
            canary: {type: boolean}
            steps:
              type: array
              items:
                type: array
                description: Name, start, end and status.
                prefixItems: [type: string, type: number, type: [number, 'null'], $ref: '#/components/schemas/ResultStatus']
