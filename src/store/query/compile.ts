import { type Comparison, type Filter, invalidAt, type Word } from "../../search/syntax.ts";
import { Bindings } from "./bindings.ts";
import { anyIn, type Condition, combine, not, type Scope } from "./condition.ts";
import { type Catalog, compare, type Field } from "./field.ts";

/** Turns filters into conditions on one kind of row. */
export class Compiler {
  readonly bindings = new Bindings();
  private readonly fields = new Map<Word, Field>();

  constructor(private readonly catalog: Catalog) {}

  get readsTotals(): boolean {
    return [...this.fields.values()].some((field) => field.isTotal);
  }

  /** Whether no field has been named. */
  get isUnused(): boolean {
    return this.fields.size === 0;
  }

  reads(scope: Scope): boolean {
    return [...this.fields.values()].some((field) => field.scope === scope);
  }

  field(name: Word): Field {
    const field = this.fields.get(name) ?? this.catalog.find(name.text, this.bindings);
    if (field === undefined) {
      throw invalidAt(name, `there is no field '${name.text}'. Some are ${this.catalog.examples}`);
    }
    this.fields.set(name, field);
    return field;
  }

  /** `within` names a scope whose row the query has at hand. */
  compile(filter: Filter, within?: Scope): Condition {
    const scope = this.scopeOf(filter);
    if (filter.kind === "comparison" && this.field(filter.field).isOptional) {
      return this.compileOptional(filter);
    }
    if (scope !== undefined && scope !== within) return anyIn(scope, this.compile(filter, scope));
    if (filter.kind === "comparison")
      return compare(this.field(filter.field), filter, this.bindings);
    if (filter.kind === "not") return not(this.compile(filter.part));

    const parts =
      filter.kind === "and" && scope === undefined ? this.grouped(filter.parts) : filter.parts;
    return combine(
      filter.kind,
      parts.map((part) => this.compile(part, within)),
    );
  }

  private compileOptional(comparison: Comparison): Condition {
    const field = this.field(comparison.field);
    const isAbsent = comparison.operator === "IS NULL";
    const asked: Comparison = isAbsent ? { ...comparison, operator: "IS NOT NULL" } : comparison;
    const condition = anyIn(field.scope as Scope, compare(field, asked, this.bindings));
    return isAbsent ? not(condition) : condition;
  }

  /** Conditions on spans that AND joins must hold on one span, so they go into one subquery. */
  private grouped(parts: Filter[]): Filter[] {
    const groups = Map.groupBy(parts, (part) => this.scopeOf(part) ?? part);
    return Array.from(groups.values(), (own) =>
      own.length === 1 ? (own[0] as Filter) : { kind: "and", parts: own },
    );
  }

  /** The scope that all of a filter is about. NOT is always about the whole row. */
  private scopeOf(filter: Filter): Scope | undefined {
    if (filter.kind === "not") return undefined;
    if (filter.kind === "comparison") {
      const { scope, isOptional } = this.field(filter.field);
      return isOptional ? undefined : scope;
    }
    const [first, ...others] = filter.parts.map((part) => this.scopeOf(part));
    return others.every((scope) => scope === first) ? first : undefined;
  }
}
