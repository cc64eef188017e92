# openapi.py adds each operation's path parameters, policy rule and error reply, and the enumerations.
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
      parameters: [{name: days, in: query, schema: {type: integer, minimum: 0, default: 90}}]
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
      summary: Post a task again, for the nodes that failed
      parameters: [*idempotency_key]
      responses: {'201': *a_task}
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
                  properties: {id: {type: integer}, task_id: {type: string}}
  /api/v1.0/nodes:
    get:
      summary: The machines that the provisioner knows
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
  /api/v1.0/nodes/{name}/builddata:
    get:
      summary: A node's inventories and logs
      parameters: [{name: latest, in: query, schema: {type: boolean}, description: The newest of each generator.}]
      responses: {'200': *build_data}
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
                  properties: {address: {type: string}, last_seen: {type: string}}
  /api/v1.0/nodefilter:
    post:
      summary: The names of the nodes that a filter selects
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [design_ref]
              properties: {design_ref: {type: string}, node_filter: {$ref: '#/components/schemas/NodeFilter'}}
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

components:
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
        all_nodes: {type: boolean, description: Lets destroy_nodes and redeploy_nodes go without a filter.}
        approve_wipes: *names
        force: {type: boolean, description: Relabel a node that the design gives no labels.}
        adopt: {type: boolean, description: 'With prepare_nodes: record running machines as deployed.'}
        full_erase: {type: boolean, description: Overwrite whole disks.}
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
    BuildData:
      type: object
      required: [node_name, task_id, collected_date, generator, data_format, data_element]
      additionalProperties: {type: string}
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
    Identity: {type: object, properties: {uuid: *text, serial: *text, macs: *names}}
    Node:
      type: object
      required: [name, state, identity, history]
      properties:
        name: {type: string}
        state: {type: string}
        identity: {$ref: '#/components/schemas/Identity'}
        bmc: *text
        power: *text
        inventory: {type: [object, 'null']}
        history: {type: array, items: {type: object}, description: Newest first.}
    Token:
      type: object
      required: [name, roles, created]
      properties:
        name: {type: string}
        roles: *names
        created: {type: string}
        created_by: *text
        token: {type: string, description: Only in the reply that creates it.}
