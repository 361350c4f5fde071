"""Tables, connections and the job queue."""
