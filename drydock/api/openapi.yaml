# openapi.py adds each operation's path parameters, policy rule and error reply, and the components.
openapi: 3.1.0
info:
  title: Drydock
  description: Turns a site design into running machines. Times are UTC, as in `2026-12-25 05:43:47.782763`.
paths:
  /versions:
    get:
      summary: The API's versions
      responses:
        '200': &an_object {description: OK, content: {application/json: {schema: {type: object}}}}
  /openapi.json:
    get:
      summary: This description
      responses: {'200': *an_object}
  /metrics:
    get:
      summary: Prometheus metrics
      responses:
        '200': {description: OK, content: {text/plain: {schema: {type: string}}}}
  /api/v1.0/health:
    get:
      summary: Whether tasks can run
      responses: {'204': {description: They can}, '503': {description: They cannot}}
  /api/v1.0/health/extended:
    get:
      summary: Whether tasks can run, and if not, why
      responses:
        '200': &a_status
          description: A report
          content: {application/json: {schema: {$ref: '#/components/schemas/Status'}}}
        '503': &a_status_or_fault
          description: A report, or a fault
          content:
            application/json:
              schema: {anyOf: [$ref: '#/components/schemas/Status', $ref: '#/components/schemas/Error']}
  /api/v1.0/tasks:
    get:
      summary: List tasks and subtasks, oldest first
      parameters:
        - {name: status, in: query, schema: {$ref: '#/components/schemas/TaskStatus'}}
        - {name: action, in: query, schema: {type: string}}
        - {name: node, in: query, schema: {type: string}}
        - {name: roots, in: query, schema: {type: boolean}, description: Leave out subtasks.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1}}
        - {name: marker, in: query, schema: {type: string}, description: The last task of the page before.}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Task'}}}}
    post:
      summary: Post a task. The policy rule named like its action must pass too
      parameters:
        - &idempotency_key
          {name: Idempotency-Key, in: header, schema: {type: string}, description: A repeat returns the first task.}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/TaskRequest'}}}
      responses:
        '201': &a_task
          description: The task
          content: {application/json: {schema: {$ref: '#/components/schemas/Task'}}}
    delete:
      summary: Purge old tasks that have ended
      parameters:
        - {name: days, in: query, schema: {type: integer, minimum: 0, default: 90}}
        - name: build_data_days
          in: query
          schema: {type: integer, minimum: 0}
          description: Also purge older build data. A node that has a record keeps the latest of each generator.
      responses:
        '200': {description: A line of plain text}
  /api/v1.0/tasks/{task_id}:
    get:
      summary: Read a task
      parameters:
        - name: layers
          in: query
          schema: {type: integer}
          description: 1 gives a map of tasks by id with the task alone, and 2 or -1 with its subtasks too.
        - {name: subtaskerrors, in: query, schema: {type: boolean}, description: Add `subtask_errors`.}
        - {name: builddata, in: query, schema: {type: boolean}, description: Add `build_data` to each task.}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema: {anyOf: [$ref: '#/components/schemas/Task', {type: object, required: [init_task_id]}]}
  /api/v1.0/tasks/{task_id}/builddata:
    get:
      summary: The inventories and logs that a subtask collected
      responses:
        '200': &build_data
          description: Newest first
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/BuildData'}}}}
        '404': {description: There are none}
  /api/v1.0/tasks/{task_id}/cancel:
    post:
      summary: Stop a task at its next safe point
      responses: {'200': *a_task}
  /api/v1.0/tasks/{task_id}/retry:
    post:
      summary: Post a task again, for the nodes that failed and have not been repaired or changed since
      parameters: [*idempotency_key]
      responses: {'201': *a_task}
  /api/v1.0/plans:
    get:
      summary: Plans without their changes, newest first
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, default: 20}, description: At most 500 come back.}
        - {name: marker, in: query, schema: {type: string}, description: The last plan of the page before.}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Plan'}}}}
    post:
      summary: Work out what would bring the nodes to a design. No node is touched
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [design_ref]
              properties:
                <<: &a_selection {design_ref: {type: string}, node_filter: {$ref: '#/components/schemas/NodeFilter'}}
                reinstall_outdated: {type: boolean, description: Also reinstall the nodes whose image is out of date.}
      responses:
        '201': &a_plan {description: The plan, content: {application/json: {schema: {$ref: '#/components/schemas/Plan'}}}}
  /api/v1.0/plans/{plan_id}:
    get:
      summary: Read a plan
      parameters: [{name: outlook, in: query, schema: {type: boolean}, description: Add what would stand in its way now.}]
      responses: {'200': *a_plan}
  /api/v1.0/clusters:
    get:
      summary: Every cluster
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Cluster'}}}}
  /api/v1.0/clusters/{name}:
    get:
      summary: A cluster's status, members and specification
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Cluster'}}}}
  /api/v1.0/clusters/{name}/snapshots:
    get:
      summary: A cluster's snapshots, the newest first
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [id, taken, age_minutes, node, version, size]
                  properties:
                    id: {type: string}
                    taken: {type: string}
                    age_minutes: {type: integer}
                    node: {type: string}
                    version: {type: string}
                    size: {type: integer, description: In bytes and compressed.}
  /api/v1.0/clusters/{name}/kubeconfig:
    post:
      summary: Issue a short-lived kubeconfig with full rights
      parameters: [{name: minutes, in: query, schema: {type: integer, minimum: 1, maximum: 1440, default: 60}}]
      responses:
        '201':
          description: The kubeconfig
          content:
            application/json:
              schema:
                type: object
                required: [kubeconfig, expires]
                properties: {kubeconfig: {type: string}, expires: {type: string}}
  /api/v1.0/events:
    get:
      summary: The messages of all tasks, in order
      parameters:
        - {name: after, in: query, schema: {type: integer, minimum: 0}, description: The last `id` seen.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, default: 1000}}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Message'
                  required: [id, task_id]
                  properties:
                    id: {type: integer}
                    task_id: {type: string, description: Empty for an event that belongs to no task.}
                    user: {type: [string, 'null'], description: 'Who locked, unlocked, forgot or adopted a node.'}
  /api/v1.0/nodes:
    get:
      summary: The machines that the provisioner knows. With either option they come in order of name
      parameters:
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1}}
        - &last_name {name: marker, in: query, schema: {type: string}, description: The last name of the page before.}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Machine'}}}}
  /api/v1.0/nodes/{name}:
    get:
      summary: A node's state, inventory and latest tasks
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Node'}}}}
    delete:
      summary: Unbind a node's name from its machine, which is not touched
      responses: {'204': {description: Done}}
  /api/v1.0/nodes/{name}/certificate:
    get:
      summary: A node's latest certificate of erasure. It outlives the node's tasks and its record
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {$ref: '#/components/schemas/SignedCertificate'}}}
  /api/v1.0/nodes/{name}/certificates:
    get:
      summary: Every certificate of erasure that was issued under a node's name, newest first
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/SignedCertificate'}}}}
  /api/v1.0/certificate-key:
    get:
      summary: The public key that checks this site's certificates of erasure
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [key_id, public_key]
                properties: {key_id: {type: string}, public_key: {type: string, description: In PEM form.}}
  /api/v1.0/nodes/{name}/lock:
    put:
      summary: Stop every disruptive action on a node until it is unlocked. The name need not have a record
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [reason]
              additionalProperties: false
              properties: {reason: {type: string, minLength: 1, maxLength: 1000}}
      responses:
        '200':
          description: The lock
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Lock'
                properties: {held_by: {type: [string, 'null'], description: The task that is working on the node.}}
    delete:
      summary: Lift a node's lock
      responses: {'204': {description: Done}}
  /api/v1.0/nodes/{name}/hardware:
    get:
      summary: The last reading of a node's hardware through its BMC. The name need not have a record
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Hardware'}}}}
  /api/v1.0/nodes/{name}/builddata:
    get:
      summary: A node's inventories and logs
      parameters: [{name: latest, in: query, schema: {type: boolean}, description: The newest of each generator.}]
      responses: {'200': *build_data}
  /api/v1.0/nodes/{name}/logs:
    get:
      summary: The log of the tasks that are working on a node, or else of its latest install, erasure or failure
      parameters:
        - {name: cursor, in: query, schema: {type: string}, description: From the last reply. Only later lines come.}
        - {name: task, in: query, schema: {type: string}, description: This task's part. Repeat it with the cursor.}
        - {name: follow, in: query, schema: {type: boolean}, description: Prefer a task that has only just been posted.}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [lines, cursor, is_active]
                properties:
                  cursor: {type: string}
                  is_active: {type: boolean, description: Whether more may come.}
                  lines:
                    type: array
                    items:
                      type: object
                      required: [time, task_id, source, text, error]
                      properties:
                        time: {type: string}
                        task_id: {type: string}
                        source: {type: string, enum: [task, agent]}
                        text: {type: string, description: It has no control character.}
                        error: {type: boolean}
  /api/v1.0/nodes/{name}/console:
    get:
      summary: The state of a node's serial console, and what has been recorded of it
      parameters:
        - {name: after, in: query, schema: {type: integer, minimum: 0}, description: An earlier reply's position.}
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [state, reason, text, position]
                properties:
                  state: {type: string, enum: [closed, connecting, open, unavailable]}
                  reason: {type: [string, 'null'], description: Why it is unavailable.}
                  text: {type: string, description: 'Its only control characters are LF, CR, tab and backspace.'}
                  position: {type: integer}
  /api/v1.0/nodes/{name}/console/attachments/{attachment_id}:
    put:
      summary: Have the console opened, and kept open for `lapses_in` seconds. The caller makes up the id
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [position, lapses_in]
                properties:
                  position: {type: integer, description: Where its recent output begins.}
                  lapses_in: {type: number}
    delete:
      summary: Detach from the console. It is closed once nobody wants it
      responses: {'204': {description: Done}}
  /api/v1.0/nodes/{name}/console/input:
    post:
      summary: Type on a console that is open, and that the caller is attached to
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text]
              additionalProperties: false
              properties: {text: {type: string, minLength: 1, maxLength: 4096}}
      responses: {'204': {description: Queued}}
  /api/v1.0/nodes/{name}/design:
    get:
      summary: A node's effective design, with BMC credentials masked
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [deployed, design]
                properties:
                  deployed: {type: boolean, description: Whether the node was deployed from it.}
                  design: {type: object, description: 'As in `drydock render`, without what templates make.'}
  /api/v1.0/overview/caller:
    get:
      summary: The caller's name, and the limits of a local token
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: object
                required: [name, racks, tags, expires]
                properties:
                  name: {type: string}
                  racks: {$ref: '#/components/schemas/Names'}
                  tags: {$ref: '#/components/schemas/Names'}
                  expires: {type: [string, 'null']}
  /api/v1.0/overview/webhooks:
    get:
      summary: How many events each receiver has yet to take, and the age of the oldest
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [receiver, events, seconds]
                  properties: {receiver: {type: string}, events: {type: integer}, seconds: {type: number}}
  /api/v1.0/overview/nodes:
    get:
      summary: Each node's rack, state and activity, with the nodes of the newest task's design that have no record
      parameters: [{name: name, in: query, schema: {type: string}, description: Only this node.}, *limit, *last_name]
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/NodeOverview'}}}}
  /api/v1.0/overview/nodes/{name}:
    get:
      summary: One node in brief with its latest tasks, whether or not it has a record
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NodeOverview'
                required: [cluster, history]
                properties:
                  cluster: {type: [string, 'null']}
                  history:
                    type: array
                    items: {$ref: '#/components/schemas/NodeTask', properties: {created_by: {type: [string, 'null']}}}
  /api/v1.0/overview/tasks:
    get:
      summary: Root tasks in brief, newest first
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, default: 50}, description: At most 500 come back.}
        - {name: marker, in: query, schema: {type: string}, description: The last task of the page before.}
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/TaskOverview'}}}}
  /api/v1.0/overview/tasks/{task_id}:
    get:
      summary: A root task with the steps of its subtasks. A subtask's id gives its root
      parameters:
        - *limit
        - {name: marker, in: query, schema: {type: string}, description: The last subtask of the page before.}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Timeline'}}}}
  /api/v1.0/discovered:
    get:
      summary: Machines that booted from the network and belong to no node
      responses:
        '200':
          description: OK
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: '#/components/schemas/Identity'
                  properties:
                    address: {type: string}
                    last_seen: {type: string}
                    boot_mac: {type: [string, 'null']}
                    bmc_address: {type: string, description: Only once the machine has run the ramdisk.}
                    bmc_mac: {type: string, description: Only once the machine has run the ramdisk.}
  /api/v1.0/nodefilter:
    post:
      summary: The names of the nodes that a filter selects
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [design_ref], properties: *a_selection}}}
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Names'}}}}
  /api/v1.0/validatedesign:
    post:
      summary: Check a design
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [href], properties: {href: {type: string}}}}}
      responses: {'200': *a_status, '400': *a_status_or_fault}
  /api/v1.0/designs:
    post:
      summary: Store a valid design
      requestBody: {required: true, content: {application/yaml: {schema: {type: string}}}}
      responses:
        '201':
          description: Its reference
          content:
            application/json:
              schema: {type: object, required: [design_ref], properties: {design_ref: {type: string}}}
  /api/v1.0/tokens:
    get:
      summary: List local tokens
      responses:
        '200':
          description: OK
          content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Token'}}}}
    post:
      summary: Create a local token
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, roles]
              additionalProperties: false
              properties:
                name: &word {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9_.@-]*$', maxLength: 64}
                roles: {type: array, items: *word, minItems: 1, maxItems: 32}
                racks: &names {type: array, items: {type: string, minLength: 1, maxLength: 253}, minItems: 1, maxItems: 1000}
                tags: *names
                expires_days: {type: number, exclusiveMinimum: 0, maximum: 36500}
      responses:
        '201': {description: Created, content: {application/json: {schema: {$ref: '#/components/schemas/Token'}}}}
  /api/v1.0/tokens/{name}:
    delete:
      summary: Revoke a local token
      responses: {'204': {description: Done}}
  /api/v1.0/bootactions/nodes/{name}/files:
    get:
      summary: A deploying node's files
      security: [node_key: []]
      responses:
        '200': &an_archive {description: A tar archive, content: {application/gzip: {}}}
  /api/v1.0/bootactions/nodes/{name}/units:
    get:
      summary: A deploying node's systemd units
      security: [node_key: []]
      responses: {'200': *an_archive}
  /api/v1.0/bootactions/{action_id}:
    post:
      summary: Report on a boot action
      security: [node_key: []]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                status: {enum: [Success, Failure, success, failure]}
                details:
                  type: array
                  maxItems: 100
                  items:
                    type: object
                    required: [message]
                    properties: {message: {type: string}, error: {type: boolean}}
      responses: {'200': *an_object}
