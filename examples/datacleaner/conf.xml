<configuration xmlns="http://eobjects.org/analyzerbeans/configuration/1.0">
  <datastore-catalog>
    <csv-datastore name="shop">
      <filename>../orders.csv</filename>
    </csv-datastore>
  </datastore-catalog>
</configuration>
