<?xml version="1.0" encoding="UTF-8"?>
{% set failures = cases | selectattr("element", "eq", "failure") | list | length %}
{% set errors = cases | selectattr("element", "eq", "error") | list | length %}
<testsuites name="fabtrace" tests="{{ cases | length }}" failures="{{ failures }}" errors="{{ errors }}">
  <testsuite name="fabtrace" tests="{{ cases | length }}" failures="{{ failures }}" errors="{{ errors }}" skipped="0">
    {% for case in cases %}
    <testcase classname="fabtrace" name="{{ case.name }}">
      {% if case.element %}
      <{{ case.element }} type="{{ case.kind }}" message="{{ case.message }}">{{ case.body }}</{{ case.element }}>
      {% else %}
      <system-out>{{ case.body }}</system-out>
      {% endif %}
    </testcase>
    {% endfor %}
  </testsuite>
</testsuites>
