<!-- Names the Kafka release that the tests and `make kafka` run. Nothing is built. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>emberwatch</groupId>
  <artifactId>local-kafka</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>4.2.1</version>
    </dependency>
  </dependencies>
</project>
