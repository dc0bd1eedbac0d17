<job xmlns="http://eobjects.org/analyzerbeans/job/1.0">
  <source>
    <data-context ref="shop"/>
    <columns>
      <column id="status" path="status"/>
    </columns>
  </source>
  <analysis>
    <analyzer>
      <descriptor ref="Value distribution"/>
      <input ref="status"/>
    </analyzer>
  </analysis>
</job>
