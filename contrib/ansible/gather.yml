# Gathers one report per host into a folder that `envprobe diff FOLDER` takes.
# contrib/README.md lists the variables.
- name: Gather envprobe reports
  hosts: "{{ envprobe_hosts | default('all') }}"
  gather_facts: false
  vars:
    # A play's variables would override the inventory's, so the defaults have other names.
    _here: "{{ '.' | realpath }}"
    _given: "{{ envprobe_source | default(playbook_dir ~ '/../..') }}"
    _is_git: "{{ _given is match('[a-z+]+://|[\\w.-]+@[\\w.-]+:') }}"
    _folder: "{{ [_here, envprobe_reports | default('reports') | expanduser] | path_join }}"
    # `envprobe diff` does not look into hidden folders.
    _stage: "{{ _folder }}/.gather"
    _source: "{{ _stage ~ '/clone' if _is_git else [_here, _given | expanduser] | path_join }}"
    _package: "{{ _source if _source.endswith('.whl') else _stage ~ '/envprobe.tar.gz' }}"
    _name: "{{ inventory_hostname | replace('/', '%2F') | regex_replace('^[.]', '%2E') }}.json"
    _timeout: "{{ envprobe_timeout | default(600) }}"
    _command: "{{ envprobe_command | default([]) }}"
    _options: "{{ envprobe_options | default([]) }}"
    _pip_options: "{{ envprobe_pip_options | default([]) }}"

  tasks:
    - name: Prepare one package for all hosts
      delegate_to: localhost
      become: false
      run_once: true
      block:
        - name: Make the folder
          ansible.builtin.file:
            path: "{{ _stage }}/previous"
            state: directory

        - name: Clone envprobe
          when: _is_git
          ansible.builtin.git:
            repo: "{{ _given | regex_replace('^git[+]', '') }}"
            version: "{{ envprobe_version | default('HEAD') }}"
            dest: "{{ _source }}"
            force: true

        - name: Look for the source
          ansible.builtin.assert:
            that: (_source if _package == _source else _source ~ '/envprobe/__main__.py') is file
            fail_msg: "envprobe_source: {{ _given }} is no checkout, wheel or git URL of envprobe"
            quiet: true

        - name: Pack the source
          when: _package != _source
          ansible.builtin.command:
            argv: [tar, -czf, "{{ _package }}", --exclude=__pycache__, -C, "{{ _source }}",
                   pyproject.toml, README.md, LICENSE, envprobe]
            expand_argument_vars: false

    # Before any host is contacted, so that one that cannot be reached leaves no stale report.
    - name: Put the last report aside
      delegate_to: localhost
      become: false
      ansible.builtin.command:
        argv: [mv, -f, "{{ _folder }}/{{ _name }}", "{{ _stage }}/previous/{{ _name }}"]
        removes: "{{ (_folder ~ '/' ~ _name) | regex_replace('([*?[])', '[\\1]') }}"
        expand_argument_vars: false

    - name: Name the files that this run does not renew
      run_once: true
      vars:
        _others: "{{ query('ansible.builtin.fileglob', _folder ~ '/*') | map('basename') | sort }}"
      when: _others | length > 0
      ansible.builtin.debug:
        msg: "Not from this run, and `envprobe diff` will read them too: {{ _others | join(', ') }}"

    # In the home folder, since libraries cannot be loaded from a /tmp that is mounted noexec.
    - name: Make a scratch folder
      timeout: 300
      ansible.builtin.tempfile:
        state: directory
        path: "{{ envprobe_scratch | default('~') }}"
        prefix: .envprobe-
      register: _scratch

    - name: Gather
      timeout: "{{ _timeout | int + 900 }}"
      block:
        - name: Send the package
          ansible.builtin.copy:
            src: "{{ _package }}"
            dest: "{{ _scratch.path }}/{{ _package | basename }}"

        # -I, --no-user and --prefix keep the host's PYTHONPATH and pip settings from leading the
        # installation anywhere else. Its choice of index still holds.
        - name: Install envprobe in an environment of its own
          ansible.builtin.shell:
            chdir: "{{ _scratch.path }}"
            cmd: |
              set -e
              found=
              for python in {{ _pythons | map('quote') | join(' ') }}; do
                if "$python" -I -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null
                then found=$python; break; fi
              done
              if [ -z "$found" ]; then
                echo 'No Python 3.10 or newer with venv was found. Name one in envprobe_python.' >&2
                exit 1
              fi
              "$found" -I -m venv venv
              venv/bin/python -I -m pip install --quiet --no-cache-dir --disable-pip-version-check --no-user --prefix "$PWD/venv" {{ _pip_words }} ./{{ _package | basename | quote }}
          vars:
            _pythons: >-
              {{ [envprobe_python] if envprobe_python is defined else
                 ['python3', 'python3.14', 'python3.13', 'python3.12', 'python3.11', 'python3.10'] }}
            _pip_words: >-
              {{ _pip_options if _pip_options is string else _pip_options | map('quote') | join(' ') }}

        # `run` exits as its command did, and a command that fails is what is being looked for.
        - name: Make the report
          ansible.builtin.command:
            chdir: "{{ envprobe_chdir | default('~') }}"
            cmd: >-
              {{ (_scratch.path ~ '/venv/bin/envprobe') | quote }}
              {{ 'run --timeout ' ~ _timeout | quote if _command | length else 'collect' }}
              -o {{ (_scratch.path ~ '/report.json') | quote }}
              {{ _options if _options is string else _options | map('quote') | join(' ') }}
              {{ '--' if _command | length else '' }}
              {{ _command if _command is string else _command | map('quote') | join(' ') }}
          environment: "{{ envprobe_environment | default({}) }}"
          register: _made
          changed_when: false
          failed_when: false

        - name: Look for the report
          ansible.builtin.stat:
            path: "{{ _scratch.path }}/report.json"
          register: _written

        - name: Say why there is none
          when: not _written.stat.exists
          ansible.builtin.fail:
            msg: "No report was written: {{ (_made.stderr | default('') or _made.msg)[-2000:] }}"

        - name: Fetch the report
          ansible.builtin.fetch:
            src: "{{ _scratch.path }}/report.json"
            dest: "{{ _stage }}/incoming/{{ _name }}"
            flat: true

        # Only a whole one, whose checksum held, comes into view.
        - name: Put it in the folder
          delegate_to: localhost
          become: false
          ansible.builtin.command:
            argv: [mv, -f, "{{ _stage }}/incoming/{{ _name }}", "{{ _folder }}/{{ _name }}"]
            expand_argument_vars: false

      always:
        - name: Remove the scratch folder
          ansible.builtin.file:
            path: "{{ _scratch.path }}"
            state: absent
