/** A map that forgets its oldest entry when full, so that a long run's memory stays flat. */
export class BoundedMap<Key, Value> extends Map<Key, Value> {
  readonly #capacity: number;

  constructor(capacity: number) {
    super();
    this.#capacity = capacity;
  }

  override set(key: Key, value: Value): this {
    super.set(key, value);
    if (this.size > this.#capacity) this.delete(this.keys().next().value as Key);
    return this;
  }

  /** The value of a key, which `find` gives the first time. */
  remember(key: Key, find: () => Value): Value {
    if (!this.has(key)) this.set(key, find());
    return this.get(key) as Value;
  }
}
